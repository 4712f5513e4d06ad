//! The optimizer: each pass on catalogs without a server, and its choices on real databases.

mod tpch;
