//! PostgreSQL and Redis. Each server is made to match the variables that the user has set for its clients.

use super::connection::{Connection, Variables};
use super::{DEFAULT_TIMEOUT, Definition, Readiness};
use crate::sandbox::types::Environment;

const HOST: &str = "127.0.0.1";

const POSTGRES: Variables = Variables {
    url: "DATABASE_URL",
    scheme: "postgres",
    host: &["PGHOST", "POSTGRES_HOST"],
    port: &["PGPORT", "POSTGRES_PORT"],
    user: &["PGUSER", "POSTGRES_USER"],
    password: &["PGPASSWORD", "POSTGRES_PASSWORD"],
    database: &["PGDATABASE", "POSTGRES_DB"],
};

const REDIS: Variables = Variables {
    url: "REDIS_URL",
    scheme: "redis",
    host: &["REDIS_HOST"],
    port: &["REDIS_PORT"],
    user: &[],
    password: &["REDIS_PASSWORD"],
    database: &[],
};

#[derive(Clone, Copy, Debug, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum BuiltIn {
    Postgres,
    Redis,
}

impl BuiltIn {
    pub fn definition(self, environment: &Environment) -> Definition {
        match self {
            Self::Postgres => postgres(environment),
            Self::Redis => redis(environment),
        }
    }
}

fn postgres(environment: &Environment) -> Definition {
    let usual = Connection {
        host: HOST.into(),
        port: 5432,
        user: "postgres".into(),
        password: "postgres".into(),
        database: "app".into(),
    };
    let connection = POSTGRES.read(environment, usual);
    let (functions, port) = (include_str!("postgres.sh"), &connection.port.to_string());
    Definition {
        command: call(functions, &["serve", port]),
        ready: Readiness::Script(call(functions, &["answers", port])),
        setup: Some(call(functions, &["create", port, &connection.user, &connection.database])),
        timeout: DEFAULT_TIMEOUT,
        variables: POSTGRES.values("postgresql", &connection),
    }
}

fn redis(environment: &Environment) -> Definition {
    let usual = Connection { host: HOST.into(), port: 6379, database: "0".into(), ..Connection::default() };
    let connection = REDIS.read(environment, usual);
    let Connection { port, user, password, .. } = &connection;
    let (port_word, rule) = (port.to_string(), format!(">{password}"));
    let mut words = vec!["serve", "--port", &port_word];
    if !["", "default"].contains(&user.as_str()) {
        words.extend(["--user", user, "on", &rule, "allkeys", "allchannels", "allcommands"]);
    } else if !password.is_empty() {
        words.extend(["--requirepass", password]);
    }
    Definition {
        command: call(include_str!("redis.sh"), &words),
        ready: Readiness::Port(*port),
        setup: None,
        timeout: DEFAULT_TIMEOUT,
        variables: REDIS.values("redis", &connection),
    }
}

/// A script that defines `functions` and calls one of them.
fn call(functions: &str, words: &[&str]) -> String {
    format!("{functions}{}", shell_words::join(words))
}
