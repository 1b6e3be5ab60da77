//! `plugin add`, `push` and `import`.
