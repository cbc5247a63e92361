/* Recommends one dose for a case of a pool, speaking ctx as JSON lines on standard input and output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double dose(void) {
    double X;
    // EVOLVE-BLOCK-START
    X = 6.0
    ;
    // EVOLVE-BLOCK-END
    return X;
}

int main(void) {
    char *given = NULL;
    size_t size = 0;
    if (getline(&given, &size, stdin) < 0) return 1;

    /* The candidates are {"dose":N} in shuffled order: a real program would use a JSON library. */
    int index = 0, best = 0;
    double nearest = 1e9;
    for (char *at = strstr(given, "\"candidates\":["); (at = strstr(at, "{\"dose\":")); at++, index++) {
        double gap = atof(at + strlen("{\"dose\":")) - dose();
        if (gap * gap < nearest) {
            nearest = gap * gap;
            best = index;
        }
        if (strchr(at, '}')[1] == ']') break;
    }
    printf("{\"query\": %d}\n", best);
    fflush(stdout);
    if (getline(&given, &size, stdin) < 0) return 1;
    printf("{\"answer\": %d}\n", best);
    return 0;
}
