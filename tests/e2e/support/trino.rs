//! Just enough of Trino's protocol to set tables up and read them back.

use serde_json::Value as Json;
use url::Url;

use super::Row;

/// `url` is a datastore's. Values come as text.
pub fn query(url: &Url, sql: &str) -> Result<Vec<Row>, String> {
    let mut path = url.path_segments().unwrap();
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let post = agent
        .post(format!("http://{}:{}/v1/statement", url.host_str().unwrap(), url.port().unwrap()))
        .header("X-Trino-User", url.username())
        .header("X-Trino-Catalog", path.next().unwrap())
        .header("X-Trino-Schema", path.next().unwrap())
        .header("X-Trino-Time-Zone", "UTC")
        .header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME");
    let cell =
        |value: &Json| (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let (mut response, mut rows) = (post.send(sql), Vec::new());
    loop {
        let page = response.expect("Trino should answer").body_mut().read_to_string().unwrap();
        let page: Json = serde_json::from_str(&page).unwrap();
        let data = page["data"].as_array().into_iter().flatten();
        rows.extend(data.map(|row| row.as_array().unwrap().iter().map(cell).collect()));
        match (page["nextUri"].as_str(), page["error"]["message"].as_str()) {
            (_, Some(message)) => return Err(message.into()),
            (Some(next), _) => response = agent.get(next).call(),
            (None, None) => return Ok(rows),
        }
    }
}
