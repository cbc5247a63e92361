"""What the improver may hear of an exception that ends an evaluation.

The candidate's own errors are its business. An evaluator's may quote the answer, so they go to the user alone.
"""

import os
import sys

from rsilab_bridge import LAST_ERROR, candidates_words
from rsilab_run import describe, without_addresses

CANDIDATE_FOLDER = "/tmp/candidate/"

# Each error of the evaluator's own.
crashes: list[BaseException] = []


def tell(error: BaseException) -> str:
    if (own := candidates_words(error)) is not None:
        return without_addresses(own)
    if concerns_candidates_file(error):
        return describe(error, "\0")
    import traceback

    crashes.append(error)
    sys.stdout.flush()
    traceback.print_exception(error, file=sys.__stderr__)
    words = f"the evaluator failed with {type(error).__name__}"
    if not os.path.exists(LAST_ERROR):
        return words
    with open(LAST_ERROR, errors="replace") as file:
        return f"{words}, after the candidate had raised {file.read()}"


def concerns_candidates_file(error: BaseException) -> bool:
    """A name that the candidate lacks; or, where it runs beside its evaluator, an error in its own lines."""
    trace, innermost = error.__traceback__, None
    while trace:
        module = trace.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        file = trace.tb_frame.f_code.co_filename
        is_library = module in sys.stdlib_module_names or "-packages/" in file
        innermost = innermost if is_library else file
        trace = trace.tb_next
    places = [
        innermost,
        error.filename if isinstance(error, SyntaxError) else None,
        error.path if isinstance(error, ImportError) else None,
        getattr(error.obj, "__file__", None) if isinstance(error, AttributeError) else None,
    ]
    return any(isinstance(place, str) and place.startswith(CANDIDATE_FOLDER) for place in places)
