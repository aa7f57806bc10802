//! Private Postgres, RabbitMQ and oncepaid processes for development.
