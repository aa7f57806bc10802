//! Group commit: whatever is waiting shares one run, and a lone call never waits for company.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

type Waiting<In, Out, Error> = (In, oneshot::Sender<Result<Out, Arc<Error>>>);

/// Its callers must be bounded, since its queue is not.
pub struct Batcher<In, Out, Error>(mpsc::UnboundedSender<Waiting<In, Out, Error>>);

impl<In: Send + 'static, Out: Send + 'static, Error: Send + Sync + 'static> Batcher<In, Out, Error> {
    /// `run` gets up to `most` inputs and gives one output for each, in order. A caller who has left is left out.
    pub fn start<Run>(most: usize, run: impl Fn(Vec<In>) -> Run + Send + 'static) -> Self
    where
        Run: Future<Output = Result<Vec<Out>, Error>> + Send,
    {
        let (queue, mut waiting) = mpsc::unbounded_channel::<Waiting<In, Out, Error>>();
        tokio::spawn(async move {
            let mut calls = Vec::new();
            while waiting.recv_many(&mut calls, most).await > 0 {
                let (inputs, replies): (Vec<_>, Vec<_>) = calls.drain(..).filter(|(_, it)| !it.is_closed()).unzip();
                let mut outputs = run(inputs).await.map(Vec::into_iter).map_err(Arc::new);
                for reply in replies {
                    let output = outputs.as_mut().map(|all| all.next().expect("one for each input"));
                    let _ = reply.send(output.map_err(|error| error.clone()));
                }
            }
        });
        Self(queue)
    }

    pub async fn call(&self, input: In) -> Result<Out, Arc<Error>> {
        let (reply, output) = oneshot::channel();
        let _ = self.0.send((input, reply));
        output.await.expect("the task answers every call")
    }
}
