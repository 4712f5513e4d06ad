//! Each option of a connection is honoured or refused.

use serde_json::json;
use url::Url;

use crate::support::{Database, Outcome, Project, Server};

/// Reads one value through the URL, with these lines in `.env`.
fn ask(url: &str, variables: &str, expression: &str) -> Outcome {
    let project = Project::empty();
    project.write("downdraft.yaml", format!("datastores: {}", json!({ "erp": url })));
    project.write(".env", variables.replace("FOLDER", project.path("").to_str().unwrap()));
    project.write(
        "services.conf",
        "[other]\nsslmode=require\n[erp]\n# Ours.\napplication_name=by_service\n[odd]\nsslcrl=x\n",
    );
    let step = json!({ "sql": { "datastore": "erp", "text": format!("SELECT {expression} AS answer") } });
    project.write("ask.yaml", format!("steps: {}", json!({ "ask": step })));
    project.call(&["preview", "ask.yaml", "ask"])
}

/// The test server has no TLS, and is no standby.
#[test]
fn postgres_never_connects_with_less_protection_than_was_asked() {
    let database = Database::new(Server::Postgres);
    for (option, variable, value, status, cause) in [
        ("channel_binding", "PGCHANNELBINDING", "require", 2, "no channel binding"),
        ("gssencmode", "PGGSSENCMODE", "require", 2, "no GSSAPI"),
        ("require_auth", "PGREQUIREAUTH", "scram-sha-256", 2, "the method that the server asks for"),
        ("require_auth", "PGREQUIREAUTH", "!none", 2, "the method that the server asks for"),
        ("requirepeer", "PGREQUIREPEER", "postgres", 2, "who owns a socket"),
        ("sslcrl", "PGSSLCRL", "revoked.pem", 2, "revoked"),
        ("sslcertmode", "PGSSLCERTMODE", "require", 2, "its certificate"),
        ("sslnegotiation", "PGSSLNEGOTIATION", "direct", 2, "before it starts TLS"),
        ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "TLSv1.3", 2, "TLS 1.2"),
        ("sslmode", "PGSSLMODE", "verify_full", 2, "verify-full"),
        ("sslmode", "PGSSLMODE", "require", 1, "TLS"),
        ("requiressl", "PGREQUIRESSL", "1", 1, "TLS"),
        ("sslrootcert", "PGSSLROOTCERT", "system", 1, "TLS"),
        ("target_session_attrs", "PGTARGETSESSIONATTRS", "standby", 1, "a standby server"),
        ("target_session_attrs", "PGTARGETSESSIONATTRS", "read-only", 1, "a read-only session"),
    ] {
        ask(&format!("{}?{option}={value}", database.url), "", "1").failure(status, &["erp", cause]);
        ask(&database.url, &format!("{variable}='{value}'"), "1").failure(1, &["erp", cause]);
    }
}

#[test]
fn postgres_honours_the_url_then_the_service_then_variables() {
    let database = Database::new(Server::Postgres);
    let services = "PGSERVICEFILE=FOLDER/services.conf\nPGAPPNAME=by_variable";
    for (options, variables, setting, expected) in [
        ("", "", "application_name", "downdraft"),
        ("", services, "application_name", "by_variable"),
        ("service=erp", services, "application_name", "by_service"),
        ("service=erp&application_name=by_url", services, "application_name", "by_url"),
        ("options=-cwork_mem%3D7777kB", "", "work_mem", "7777kB"),
        ("options[work_mem]=7777kB", "", "work_mem", "7777kB"),
        ("", "PGOPTIONS=-cwork_mem=7777kB", "work_mem", "7777kB"),
        ("keepalives=1&keepalives_idle=777", "", "tcp_keepalives_idle", "777"),
        ("target_session_attrs=read-write&channel_binding=prefer&sslmode=disable", "PGSSLMODE=require", "ssl", "off"),
    ] {
        let answer = ask(&format!("{}?{options}", database.url), variables, &format!("current_setting('{setting}')"));
        assert!(answer.success().contains(expected), "{options} {variables}");
    }
    ask(&format!("{}?service=odd", database.url), services, "1").failure(1, &["line 7 of", "revoked"]);
    ask(&format!("{}?service=absent", database.url), services, "1").failure(1, &["the service absent"]);
}

#[test]
fn mariadb_honours_or_refuses_each_option() {
    let database = Database::new(Server::Mariadb);
    let with = |options: &str| ask(&format!("{}?{options}", database.url), "", "1");
    for options in ["ssl=true", "ssl-mode=required", "ssl-verify-server-cert=1", "ssl-ca=authority.pem"] {
        with(options).failure(1, &["erp", "TLS"]);
    }
    for options in ["charset=latin1", "timezone=Europe/Berlin", "tls-version=TLSv1.3", "ssl-crl=revoked.pem"] {
        with(options).failure(2, &["erp", "cannot be honoured"]);
    }
    with("requireSSL=true").failure(2, &["requireSSL in its URL is unknown"]);
    with("ssl-mode=required&sslmode=disabled").failure(2, &["given twice"]);
    with("charset=utf8mb4&ssl-mode=preferred").success();

    let mut url = Url::parse(&database.url).unwrap();
    let port = format!("MYSQL_TCP_PORT={}", url.port().unwrap_or(3306));
    url.set_port(None).unwrap();
    assert!(ask(url.as_str(), &port, "database()").success().contains(&database.name));
    url.set_password(None).unwrap();
    ask(url.as_str(), &format!("{port}\nMYSQL_PWD=not-the-one"), "1").failure(1, &["Access denied"]);
}

#[test]
fn an_option_is_refused_where_it_would_mean_nothing() {
    for url in ["sqlite:erp.db?mode=ro", "duckdb:erp.duckdb?access_mode=read_only"] {
        ask(url, "", "1").failure(2, &["erp", "takes none"]);
    }
    let project = Project::empty();
    project.write("ask.yaml", "steps: { one: { query: SELECT 1 AS n } }");
    project.write(".env", "PGSSLMODE=verify-full");
    for (settings, cause) in [
        ("'trino://ann@cluster.invalid/lake/work?SSL=true'", "SSL in its URL is unknown"),
        ("{ url: 'postgresql://db.invalid/erp', driver: postgresql, dialect: postgres }", "set PGSSLMODE in the"),
    ] {
        project.write("downdraft.yaml", format!("datastores: {{ erp: {settings} }}"));
        project.call(&["check", "--offline"]).failure(2, &[cause]);
    }
}
