//! Stands between a program and its judge: checks the limit, counts and digests each query.

use rsilab_record::{Choice, Cost, Failure, FailureKind, Features, Hasher};
use rsilab_sandbox::workspace::Chore;
use rsilab_sandbox::{Broker, ModelRequest, Oracle, Request, Run};
use rsilab_tasks::Sitting;
use serde_json::{Value, json};

use super::protocol::{CaseRun, Trace};

pub struct Meter<'a> {
    sitting: Box<dyn Sitting + 'a>,
    catalogue: &'a [Features],
    broker: &'a mut dyn Broker,
    /// The case's queries and tokens.
    limit: Cost,
    queries: u64,
    tokens: u64,
    digest: Hasher,
    trace: Option<Trace>,
}

impl<'a> Meter<'a> {
    pub fn new(
        sitting: Box<dyn Sitting + 'a>,
        catalogue: &'a [Features],
        broker: &'a mut dyn Broker,
        limit: Cost,
        trace: bool,
    ) -> Self {
        Self {
            sitting,
            catalogue,
            broker,
            limit,
            queries: 0,
            tokens: 0,
            digest: Hasher::default(),
            trace: trace.then(Trace::default),
        }
    }

    /// Scores the recommendation. One that was never queried is charged, since its score reveals an outcome.
    pub fn finish(mut self, run: Run<Choice>) -> CaseRun {
        let mut recommendation = Value::Null;
        let outcome = run.result.and_then(|choice| {
            self.note(b'r', &choice);
            if self.trace.is_some() {
                recommendation = self.describe(&choice);
            }
            // Even a refusal tells something, such as that a cell is missing, so the charge comes first.
            self.queries += 1;
            let score = self
                .sitting
                .score(&choice)
                .map_err(|cause| Failure::new(cause.kind, format!("the recommendation: {}", cause.message)))?;
            self.queries -= u64::from(score.queried);
            Ok(score.outcome)
        });
        let trace = self.trace.map(|trace| Trace { recommendation, log: run.log, ..trace });
        CaseRun {
            outcome,
            queries: self.queries,
            steps: run.steps,
            tokens: self.tokens,
            digest: self.digest.finish(),
            feedback: self.sitting.feedback(),
            trace,
        }
    }

    fn charge(&mut self, queries: u64) -> Result<(), Failure> {
        if queries > self.remaining().queries {
            return Err(Failure::new(
                FailureKind::Limit,
                format!("passed the limit of {} queries", self.limit.queries),
            ));
        }
        self.queries += queries;
        Ok(())
    }

    /// The judge is pure, so the questions decide the answers, and digesting them is enough.
    fn note(&mut self, verb: u8, choice: &Choice) {
        let bytes: Vec<u8> = match choice {
            Choice::Integer(index) => index.to_le_bytes().into(),
            Choice::Number(number) => number.to_le_bytes().into(),
            Choice::Signs(signs) => signs.iter().map(|&sign| sign as u8).collect(),
            Choice::Text(text) => text.as_bytes().into(),
            Choice::Other(value) => value.to_string().into(),
        };
        self.digest.update(&[verb]);
        self.digest.update(&(bytes.len() as u64).to_le_bytes());
        self.digest.update(&bytes);
    }

    fn describe(&self, choice: &Choice) -> Value {
        match choice {
            Choice::Integer(index) if !self.catalogue.is_empty() => {
                let offered = usize::try_from(*index).ok().and_then(|index| self.sitting.offered().get(index));
                json!({ "index": index, "candidate": offered.and_then(|&at| self.catalogue.get(at as usize)) })
            }
            Choice::Signs(signs) => json!({ "sequence": signs }),
            other => json!({ "answer": other.to_json() }),
        }
    }
}

fn record(trace: &mut Option<Trace>, query: Option<Value>, key: &str, answer: impl FnOnce() -> Value) {
    if let (Some(trace), Some(mut query)) = (trace, query) {
        query[key] = answer();
        trace.queries.push(query);
    }
}

impl Oracle for Meter<'_> {
    fn catalogue(&self) -> &[Features] {
        self.catalogue
    }

    fn offered(&self) -> &[u32] {
        self.sitting.offered()
    }

    fn remaining(&self) -> Cost {
        self.limit.less(Cost { queries: self.queries, tokens: self.tokens, ..Cost::default() })
    }

    fn model(&mut self, request: ModelRequest) -> Result<Value, Failure> {
        if self.tokens >= self.limit.tokens {
            return Err(Failure::new(
                FailureKind::Limit,
                format!("a program may use {} tokens of a language model on a case", self.limit.tokens),
            ));
        }
        let reply = self.broker.ask(Request::Model(request))?.value;
        let used = ["input_tokens", "output_tokens"].iter().filter_map(|count| reply["usage"][count].as_u64());
        self.tokens = used.fold(self.tokens, u64::saturating_add);
        Ok(reply)
    }

    fn chore(&mut self, chore: Chore) -> Result<Value, Failure> {
        Ok(self.broker.ask(Request::Chore(chore))?.value)
    }

    fn query(&mut self, choice: &Choice) -> Result<Option<f64>, Failure> {
        self.charge(1)?;
        self.note(b'q', choice);
        let query = self.trace.is_some().then(|| self.describe(choice));
        let outcome = self.sitting.query(choice)?;
        record(&mut self.trace, query, "outcome", || json!(outcome));
        Ok(outcome)
    }

    fn neighbours(&mut self, choice: &Choice) -> Result<&[u64], Failure> {
        self.charge(if let Choice::Signs(signs) = choice { signs.len() as u64 } else { 0 })?;
        self.note(b'n', choice);
        let query = self.trace.is_some().then(|| self.describe(choice));
        let energies = self.sitting.neighbours(choice)?;
        record(&mut self.trace, query, "neighbours", || json!(energies));
        Ok(energies)
    }
}
