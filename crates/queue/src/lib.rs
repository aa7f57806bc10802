//! Job dispatch over RabbitMQ.
