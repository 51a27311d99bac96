use sqlx::{AssertSqlSafe, Connection, PgConnection};
use url::Url;

use crate::Result;

/// An empty schema with a random name, and a connection that works in it.
#[derive(Debug)]
pub struct Schema {
    name: String,
    url: Url,
    connection: PgConnection,
}

impl Schema {
    /// Creates one in the database at `LARIAT_POSTGRES_URL`.
    pub async fn create() -> Result<Self> {
        let unset = |_| "this needs Postgres; run `export LARIAT_POSTGRES_URL=$(.ci/postgres)`";
        let mut url = Url::parse(&std::env::var("LARIAT_POSTGRES_URL").map_err(unset)?)?;
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        url.query_pairs_mut().append_pair("options", &format!("-csearch_path={name}"));
        let connection = PgConnection::connect(url.as_str()).await?;
        let mut schema = Self { name, url, connection };
        schema.execute(&format!("CREATE SCHEMA {}", schema.name)).await?;
        Ok(schema)
    }

    /// The schema's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The URL of a store in this schema. It has a query, so parameters can be added with `&`.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Runs SQL statements.
    pub async fn execute(&mut self, sql: &str) -> Result {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connection).await?;
        Ok(())
    }

    /// Runs a query that gives one `bigint`.
    pub async fn number(&mut self, sql: &str) -> Result<i64> {
        Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut self.connection).await?)
    }

    /// Deletes the schema and all that is in it.
    pub async fn remove(mut self) -> Result {
        self.execute(&format!("DROP SCHEMA {} CASCADE", self.name)).await
    }
}
