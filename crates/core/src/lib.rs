//! The rules of fulfilment, free of I/O.
