//! libpq's service and password files.

use std::fs;
use std::path::{Path, PathBuf};

use sqlx::postgres::PgConnectOptions;

use crate::connectors::Variables;
use crate::connectors::url::Options;

/// Where Debian's and Red Hat's packages keep the services of all users.
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/postgresql-common", "/etc/sysconfig/pgsql"];

fn in_home(unix: &str, windows: &str) -> Option<PathBuf> {
    match cfg!(windows) {
        true => Some(Path::new(&std::env::var_os("APPDATA")?).join("postgresql").join(windows)),
        false => Some(std::env::home_dir()?.join(unix)),
    }
}

/// Adds the options of the first file that has the service.
pub fn add_service(service: &str, variables: &Variables, options: &mut Options) -> Result<(), String> {
    if service.is_empty() {
        return Ok(());
    }
    let own = variables.get("PGSERVICEFILE").map(PathBuf::from);
    let own = own.or_else(|| in_home(".pg_service.conf", ".pg_service.conf"));
    let folders = variables.get("PGSYSCONFDIR").map_or(SYSTEM_FOLDERS.to_vec(), |folder| vec![folder]);
    let heading = format!("[{service}]");
    for path in own.into_iter().chain(folders.iter().map(|folder| Path::new(folder).join("pg_service.conf"))) {
        let text = fs::read_to_string(&path).unwrap_or_default();
        let mut lines = text.lines().map(str::trim).zip(1..);
        if !lines.any(|(line, _)| line == heading) {
            continue;
        }
        for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
            let place = format!("line {number} of {}", path.display());
            match line.split_once('=') {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some((name, value)) => options.add(name.trim(), value.trim(), format!("the option in {place}")),
                None => return Err(format!("{place} is not NAME=VALUE")),
            }
        }
        return Ok(());
    }
    Err(format!("no pg_service.conf has the service {service}; PGSERVICEFILE names another such file"))
}

/// The password from the first matching line, `host:port:database:user:password`. As in libpq, a file that others can
/// read is ignored.
pub fn password(file: Option<String>, options: &PgConnectOptions) -> Option<String> {
    let path = file.map(PathBuf::from).or_else(|| in_home(".pgpass", "pgpass.conf"))?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).ok()?) & 0o077 != 0 {
        return None;
    }
    let (host, user) = (options.get_host().trim_matches(['[', ']']), options.get_username());
    let (port, database) = (options.get_port().to_string(), options.get_database().unwrap_or(user));
    let fits = |field: &str, value: &str| field == "*" || field == value;
    let password = |line: &str| match &fields(line)[..] {
        [own_host, own_port, own_database, own_user, password @ ..]
            if (fits(own_host, host) || (own_host == "localhost" && host.starts_with('/')))
                && fits(own_port, &port)
                && fits(own_database, database)
                && fits(own_user, user) =>
        {
            Some(password.join(":"))
        }
        _ => None,
    };
    fs::read_to_string(path).ok()?.lines().filter(|line| !line.starts_with('#')).find_map(password)
}

/// A backslash takes the next character as it is.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
