//! The actions that mend whose something is. They share one page, which says in sentences what will happen.

use anyhow::Result;
use minijinja::{Value, context};
use oncepaid_operator::actions::amend::{self, Amending, Verb};
use oncepaid_operator::actions::deactivate::{self, Deactivation};
use oncepaid_operator::actions::erase::Erasure;
use oncepaid_operator::actions::link::{self, Link};

use super::Form;
use crate::console::fields::Fields;
use crate::wording;

const USER: &[(&str, &str)] = &[("to", "User ID")];

impl<V: Verb> Form for Amending<V> {
    const TEMPLATE: &str = "owners";
    const INPUTS: &[(&str, &str)] = if V::HAS_NEW_OWNER { USER } else { &[] };

    fn request(fields: &Fields, _: bool) -> Result<amend::Request> {
        Ok(amend::Request { id: fields.required("id")?.into(), to: fields.owned("to"), note: fields.owned("note") })
    }

    fn values(&self) -> Value {
        context! { verb => V::NAME, sentences => wording::amendment(self, "This will"), takes_note => true }
    }

    fn headline(&self) -> String {
        wording::amendment(self, "A worker was asked to").remove(0)
    }

    fn nothing_done(&self) -> String {
        self.headline()
    }
}

impl Form for Link {
    const TEMPLATE: &str = "owners";
    const INPUTS: &[(&str, &str)] = USER;

    fn request(fields: &Fields, _: bool) -> Result<link::Request> {
        let (customer_id, user_id) = (fields.required("id")?.into(), fields.owned("to").unwrap_or_default());
        Ok(link::Request { customer_id, user_id, note: fields.owned("note") })
    }

    fn values(&self) -> Value {
        context! { verb => "link", sentences => wording::link(self, "This links"), takes_note => true }
    }

    fn headline(&self) -> String {
        wording::link(self, "Linked").remove(0)
    }
}

impl Form for Deactivation {
    const TEMPLATE: &str = "owners";

    fn request(fields: &Fields, _: bool) -> Result<deactivate::Request> {
        let (key, device) = (fields.required("id")?.into(), Some(fields.required("to")?.into()));
        Ok(deactivate::Request { key, device, note: fields.owned("note") })
    }

    fn values(&self) -> Value {
        context! { verb => "deactivate", sentences => vec![wording::deactivation(self, "This frees")], takes_note => true }
    }

    fn headline(&self) -> String {
        wording::deactivation(self, "Freed")
    }
}

impl Form for Erasure {
    const TEMPLATE: &str = "owners";

    fn request(fields: &Fields, _: bool) -> Result<String> {
        Ok(fields.required("id")?.into())
    }

    fn values(&self) -> Value {
        context! { verb => "erase", sentences => wording::erasure(self, "This erases") }
    }

    fn headline(&self) -> String {
        wording::erasure(self, "Erased").remove(0)
    }

    fn destination(_: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        ("/history", None)
    }
}
