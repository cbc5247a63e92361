//! The scenario package: schema, data sources, splits and static checks.
