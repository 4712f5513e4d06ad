use std::net::TcpListener;

use url::Url;

use super::write_copy;
use crate::support::{Database, Layout, Project, Server};

const PASSWORD: &str = "s3cr3t";

fn project_with(source: &str, target: &str) -> Project {
    let project = Project::empty();
    project
        .write("downdraft.yaml", format!("datastores:\n  erp: {{ url: '{source}' }}\n  dwh: {{ url: '{target}' }}\n"));
    write_copy(&project, "erp.items", "dwh.copied");
    project
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for scheme in ["postgres", "mysql"] {
        let url = format!("{scheme}://ann:{PASSWORD}@{}/erp?connect_timeout=1", silent.local_addr().unwrap());
        let message = project_with(&url, "sqlite:dwh.db").call(&["run", "copy.yaml"]).failure(1, &["erp", "timed out"]);
        assert!(!message.contains(PASSWORD), "{message}");
    }
}

#[test]
fn no_failure_shows_a_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent.local_addr().unwrap();
    let mut urls = vec![
        format!("postgres://ann:{PASSWORD}/x@{silent}/erp"),
        format!("postgres://ann:1#{PASSWORD}@{silent}/erp"),
        format!("mysql://ann:1?{PASSWORD}@{silent}/erp"),
        format!("postgres:ann:{PASSWORD}@{silent}"),
        format!("postgress://ann:{PASSWORD}@{silent}/erp"),
        format!("postgres://ann@{silent}/erp?password={PASSWORD}&sslmode=perhaps"),
        format!("host={silent} password={PASSWORD}"),
    ];
    let databases = [Server::Postgres, Server::Mariadb].map(Database::new);
    urls.extend(databases.iter().map(|database| signed_in(database, "nobody")));
    for url in urls {
        let project = project_with(&url, "sqlite:dwh.db");
        let outcome = project.call(&["run", "copy.yaml"]);
        assert!(outcome.status != Some(0) && outcome.stderr.contains("erp"), "{url}: {}", outcome.stderr);
        let record = project.call(&["runs", "--format", "json"]);
        let said = [outcome.stdout, outcome.stderr, record.stdout, record.stderr].concat();
        assert!(!said.contains(PASSWORD), "{said}");
    }
}

fn signed_in(database: &Database, user: &str) -> String {
    let mut url = Url::parse(&database.url).unwrap();
    url.set_username(user).and(url.set_password(Some(PASSWORD))).unwrap();
    url.into()
}

/// A user of a server, named after a scratch database, and removed with this value.
struct User<'a>(&'a Database);

impl<'a> User<'a> {
    /// In `grants`, USER stands for the user.
    fn new(database: &'a Database, grants: &str) -> Self {
        let user = Self(database);
        user.execute(&match database.server {
            Server::Postgres => {
                format!("CREATE ROLE $user LOGIN PASSWORD '{PASSWORD}'; REVOKE ALL ON DATABASE $user FROM PUBLIC")
            }
            _ => format!("CREATE USER $user@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'"),
        });
        user.execute(
            &grants.replace("USER", if database.server == Server::Postgres { "$user" } else { "$user@'127.0.0.1'" }),
        );
        user
    }

    fn execute(&self, sql: &str) {
        self.0.execute(&sql.replace("$user", &self.0.name));
    }

    fn url(&self) -> String {
        signed_in(self.0, &self.0.name)
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        self.execute(match self.0.server {
            Server::Postgres => "DROP OWNED BY $user; DROP ROLE $user",
            _ => "DROP USER $user@'127.0.0.1'",
        });
    }
}

fn the_least_rights_are_enough(server: Server) {
    let project = Project::new(Layout::Split([server, Server::Sqlite, server]));
    project.create("src.items", "id int primary key, name varchar(9)", "1 | ox \n 2 | elk");
    project.create("dwh.copied", "id int primary key, name varchar(9)", "2 | moose \n 3 | yak");
    let (reading, writing) = match server {
        Server::Postgres => {
            ("GRANT CONNECT ON DATABASE $user TO USER;", "GRANT CONNECT, TEMPORARY ON DATABASE $user TO USER;")
        }
        _ => ("", "GRANT CREATE TEMPORARY TABLES ON $user.* TO USER;"),
    };
    let reader = User::new(project.database("src"), &format!("{reading} GRANT SELECT ON items TO USER"));
    let writer = User::new(
        project.database("dwh"),
        &format!("{writing} GRANT SELECT, INSERT, UPDATE, DELETE ON copied TO USER"),
    );
    let own = project_with(&reader.url(), &writer.url());
    for method in ["auto", "row_by_row", "cached", "sorted"] {
        let flow = format!(
            "steps:
  items: {{ source: {{ table: erp.items }} }}
  load: {{ target: {{ from: items, table: dwh.copied, mode: sync, keys: [id], method: {method} }} }}"
        );
        own.write("copy.yaml", flow);
        own.output(&["run", "copy.yaml"]);
        project.assert_rows("dwh.copied", "1 | ox \n 2 | elk");
        project.set_rows("dwh.copied", "2 | moose \n 3 | yak");
    }
}

#[test]
fn the_least_rights_are_enough_on_postgres_and_mariadb() {
    the_least_rights_are_enough(Server::Postgres);
    the_least_rights_are_enough(Server::Mariadb);
}

#[test]
#[ignore = "run by scripts/test --set mysql"]
fn the_least_rights_are_enough_on_mysql() {
    the_least_rights_are_enough(Server::Mysql);
}

#[test]
fn a_misspelled_option_is_refused_rather_than_ignored() {
    let database = Database::new(Server::Postgres);
    let project = project_with(&format!("{}?sslmod=verify-full", database.url), "sqlite:dwh.db");
    let outcome = project.call(&["run", "copy.yaml"]);
    assert!(outcome.status != Some(0) && outcome.stderr.contains("sslmode"), "{}", outcome.stderr);
}

#[test]
#[ignore = "run by scripts/test --set tls"]
fn tls_checks_the_certificate_of_the_server() {
    let variable =
        |name: &str| std::env::var(format!("DOWNDRAFT_TEST_TLS_{name}")).expect("run scripts/test --set tls");
    let servers = [
        (
            "POSTGRES",
            "sslmode=verify-full&sslrootcert",
            "SELECT version AS protocol FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        ),
        (
            "MARIADB",
            "ssl-mode=verify_identity&ssl-ca",
            "SELECT variable_value AS protocol FROM information_schema.session_status WHERE variable_name = 'ssl_version'",
        ),
    ];
    for (server, options, question) in servers {
        let preview = |url: &str, options: &str, authority: &str| {
            let project = project_with(&format!("{url}?{options}=authority.pem"), "sqlite:dwh.db");
            project.write("authority.pem", std::fs::read(format!("{}/{authority}.pem", variable("FOLDER"))).unwrap());
            project.write("ask.yaml", format!("steps:\n  ask:\n    sql: {{ datastore: erp, text: \"{question}\" }}\n"));
            project.call(&["preview", "ask.yaml", "ask"])
        };
        let url = variable(server);
        assert!(preview(&url, options, "authority").success().contains("TLSv1."));
        preview(&url, options, "stranger").failure(1, &["erp", "certificate"]);
        // Authorities count in the default mode too, which checks no host name.
        assert!(preview(&url.replace("localhost", "127.0.0.1"), "ssl-ca", "authority").success().contains("TLSv1."));
        preview(&url, "ssl-ca", "stranger").failure(1, &["erp", "certificate"]);
        preview(&url.replace("localhost", "127.0.0.1"), options, "authority").failure(1, &["erp", "certificate"]);
    }
}
