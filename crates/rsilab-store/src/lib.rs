//! The study database, bundles and the exposure ledger.
