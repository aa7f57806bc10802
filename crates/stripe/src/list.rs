//! Stripe's paged lists.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Client, Error, Query, Result};

/// Far beyond any list about one order; it only stops a list that never ends.
pub(crate) const MAX_PAGES: usize = 100;

#[derive(Clone, Debug, Deserialize)]
pub struct List<T> {
    pub data: Vec<T>,
    #[serde(default)]
    pub has_more: bool,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { data: Vec::new(), has_more: false }
    }
}

/// A row of one of Stripe's lists.
pub trait Listed: DeserializeOwned {
    const ENDPOINT: &str;
    fn id(&self) -> &str;
}

fn paged<'a>(query: &Query<'a>, after: Option<&'a str>) -> Vec<(&'a str, &'a str)> {
    query.iter().copied().chain([("limit", "100")]).chain(after.map(|cursor| ("starting_after", cursor))).collect()
}

impl Client {
    /// Up to 100 rows, newest first, starting after the row whose ID is `after`.
    pub async fn page<T: DeserializeOwned>(
        &self,
        endpoint: &str,
        id: &str,
        query: &Query<'_>,
        after: Option<&str>,
    ) -> Result<List<T>> {
        self.get(endpoint, id, &paged(query, after)).await
    }

    /// The same, with each row's Customer where the key may read that.
    pub(crate) async fn page_with_customers<T: DeserializeOwned>(
        &self,
        endpoint: &str,
        query: &Query<'_>,
        after: Option<&str>,
    ) -> Result<List<T>> {
        self.get_with_customer((endpoint, "", &paged(query, after)), "data.customer").await
    }

    /// Every row of a list, continuing from `embedded` if an object came with its first page.
    pub(crate) async fn all<T: DeserializeOwned>(
        &self,
        (endpoint, id, query): (&str, &str, &Query<'_>),
        embedded: Option<List<T>>,
        id_of: fn(&T) -> &str,
    ) -> Result<Vec<T>> {
        let mut list = embedded.unwrap_or(List { data: Vec::new(), has_more: true });
        for _ in 0..MAX_PAGES {
            if !list.has_more {
                return Ok(list.data);
            }
            let page = self.page(endpoint, id, query, list.data.last().map(id_of)).await?;
            list.data.extend(page.data);
            list.has_more = page.has_more;
        }
        Err(Error::unavailable(format!("{endpoint} has more than {MAX_PAGES} pages")))
    }
}
