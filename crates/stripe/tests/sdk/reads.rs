//! Each field of the client's wire types is one that Stripe has, with a type that we can read.

use syn::visit::Visit;
use syn::{GenericArgument, ItemStruct, LitStr, PathArguments, Type};

use crate::{assert_true, client_sources};

/// The objects of Stripe's that each of our wire types is read from.
fn counterpart(wire_type: &str) -> &'static str {
    match wire_type {
        "Charge" | "ChargeTotals" => "Stripe.Charge",
        "CreditNote" => "Stripe.CreditNote",
        "Customer" => "Stripe.Customer | Stripe.DeletedCustomer",
        "NamedPrice" => "Stripe.Price",
        "Product" => "Stripe.Product",
        "CustomerDetails" => "Stripe.Checkout.Session.CustomerDetails",
        "DisputedCard" => "Stripe.Dispute.PaymentMethodDetails.Card",
        "DisputedMethod" => "Stripe.Dispute.PaymentMethodDetails",
        "Glance" => "Stripe.Checkout.Session | Stripe.Invoice | Stripe.Subscription | Stripe.PaymentIntent",
        "Hints" => "Stripe.Checkout.Session | Stripe.Invoice",
        "Identified" => "Stripe.Checkout.Session | Stripe.Subscription | Stripe.Event",
        "Invoice" => "Stripe.Invoice",
        "InvoiceLine" => "Stripe.InvoiceLineItem",
        "InvoiceParent" => "Stripe.Invoice.Parent",
        "InvoicePayment" => "Stripe.InvoicePayment",
        "InvoicePaymentSource" => "Stripe.InvoicePayment.Payment",
        "Item" => "Stripe.LineItem | Stripe.SubscriptionItem",
        "LineDetails" => {
            "Stripe.InvoiceLineItem.Parent.SubscriptionItemDetails | Stripe.InvoiceLineItem.Parent.InvoiceItemDetails"
        }
        "LineParent" => "Stripe.InvoiceLineItem.Parent",
        "LinePeriod" => "Stripe.InvoiceLineItem.Period",
        "List" => "Stripe.ApiList<unknown>",
        "NoteRefund" => "Stripe.CreditNote.Refund",
        "PaymentIntent" | "Sale" => "Stripe.PaymentIntent",
        "Pointer" => "Stripe.Charge | Stripe.Refund | Stripe.Dispute",
        "Price" => "Stripe.Price",
        "PriceDetails" => "Stripe.InvoiceLineItem.Pricing.PriceDetails",
        "Pricing" => "Stripe.InvoiceLineItem.Pricing",
        "ProrationDetails" => "Stripe.InvoiceLineItem.Parent.SubscriptionItemDetails.ProrationDetails",
        "Recurring" => "Stripe.Price.Recurring",
        "Reversal" => "Stripe.Refund | Stripe.Dispute",
        "Session" => "Stripe.Checkout.Session",
        "Subscription" => "Stripe.Subscription",
        "SubscriptionDetails" => "Stripe.Invoice.Parent.SubscriptionDetails",
        "Transitions" => "Stripe.Invoice.StatusTransitions",
        "Trial" => "Stripe.SubscriptionItem.CurrentTrial",
        "WebhookEndpoint" => "Stripe.WebhookEndpoint",
        "Written" => "Stripe.Refund | Stripe.CustomerBalanceTransaction",
        "Detail" => "Stripe.StripeRawError",
        "ErrorBody" => "{ error: Stripe.StripeRawError }",
        other => panic!("say here which of Stripe's types {other} is read from"),
    }
}

/// The JSON that a Rust type can be read from.
fn readable(rust: &Type) -> String {
    let Type::Path(path) = rust else { panic!("a wire type's fields have named types") };
    let name = path.path.segments.last().unwrap();
    let inner = || match &name.arguments {
        PathArguments::AngleBracketed(of) if let GenericArgument::Type(inner) = &of.args[0] => readable(inner),
        _ => panic!("{} takes a type", name.ident),
    };
    match name.ident.to_string().as_str() {
        "String" | "SessionMode" => "string".into(),
        text if text.ends_with("Id") || text.ends_with("Status") => "string".into(),
        "i64" | "u32" => "number".into(),
        "bool" => "boolean".into(),
        "IgnoredAny" | "T" => "unknown".into(),
        "Metadata" => "Record<string, string>".into(),
        "Link" => "string | { id: string } | null | undefined".into(),
        "Option" => format!("{} | null | undefined", inner()),
        "Expandable" => format!("string | {}", inner()),
        "Box" => inner(),
        "Vec" => format!("({})[]", inner()),
        "List" => format!("Stripe.ApiList<{}>", inner()),
        wire_type => counterpart(wire_type).into(),
    }
}

/// Each `name` or `name = "value"` within the attributes called `attribute`.
fn options(attributes: &[syn::Attribute], attribute: &str) -> Vec<(String, String)> {
    let mut options = Vec::new();
    for attribute in attributes.iter().filter(|it| it.path().is_ident(attribute)) {
        let note = attribute.parse_nested_meta(|option| {
            let value = option.value().and_then(|value| value.parse::<LitStr>()).map(|it| it.value());
            options.push((option.path.segments.last().unwrap().ident.to_string(), value.unwrap_or_default()));
            Ok(())
        });
        note.unwrap();
    }
    options
}

#[derive(Default)]
struct Claims(Vec<String>);

impl Visit<'_> for Claims {
    fn visit_item_struct(&mut self, item: &ItemStruct) {
        let is_read = options(&item.attrs, "derive").iter().any(|(name, _)| name == "Deserialize");
        let is_converted = options(&item.attrs, "serde").iter().any(|(name, _)| name.ends_with("from"));
        for field in item.fields.iter().filter(|_| is_read && !is_converted) {
            let serde = options(&field.attrs, "serde");
            if serde.iter().any(|(name, _)| name == "flatten") {
                continue;
            }
            let own_name = field.ident.as_ref().unwrap().to_string().replace("r#", "");
            let aliases = serde.into_iter().filter(|(name, _)| name == "alias").map(|(_, alias)| alias);
            let (theirs, ours) = (counterpart(&item.ident.to_string()), readable(&field.ty));
            self.0.extend(
                aliases.chain([own_name]).map(|name| format!("type _ = Fits<Field<{theirs}, '{name}'>, {ours}>")),
            );
        }
    }
}

#[test]
fn every_field_that_we_read_is_stripes() {
    let mut claims = Claims::default();
    client_sources().for_each(|source| claims.visit_file(&syn::parse_file(&source).unwrap()));
    assert!(claims.0.iter().any(|claim| claim.contains("'payment_status'")), "the wire types were not found");
    assert_true(&claims.0);
}
