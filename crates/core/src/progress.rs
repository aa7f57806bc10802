//! How far work has come.

names! {
    JobState { Running, Held, Retrying, Due, Scheduled }
    AttemptEnd { Done, Retry, Held, Dismissed }
    DeliveryState { Pending, Delivered, Dismissed }
    /// What needs attention.
    Troubled { Order, Subscription, Job, Delivery, Database }
    /// Only jobs and deliveries are ever retrying.
    TroubleState { Held, Rejected, Retrying }
}
