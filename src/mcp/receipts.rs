//! Acks letters only after the result that shows them has been written to the host.
//!
//! rmcp drops the response of a call that was cancelled, so such a call never reaches `send`, and its
//! letters stay unread.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{JsonRpcMessage, RequestId},
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::Transport,
};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use crate::agent::Shown;

#[derive(Default)]
pub struct Receipts {
    /// What each response that is not written yet shows.
    unwritten: Mutex<HashMap<RequestId, Shown>>,
    /// Shared from before such a write until after its ack.
    acking: Arc<RwLock<()>>,
    /// The host has gone, so nobody will read what is written from now on.
    pub host_left: CancellationToken,
}

impl Receipts {
    pub fn expect(&self, response: RequestId, shown: Shown) {
        self.unwritten.lock().insert(response, shown);
    }

    /// Returns once the letters that the host has been shown are acked.
    pub async fn settle(&self) {
        drop(self.acking.write().await);
    }

    pub fn watching<T>(self: Arc<Self>, transport: T) -> Watched<T> {
        Watched { receipts: self, transport }
    }
}

pub struct Watched<T> {
    receipts: Arc<Receipts>,
    transport: T,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let shown = match &message {
            JsonRpcMessage::Response(response) => self.receipts.unwritten.lock().remove(&response.id),
            _ => None,
        };
        let (write, receipts) = (self.transport.send(message), self.receipts.clone());
        async move {
            let Some(shown) = shown.filter(|_| !receipts.host_left.is_cancelled()) else { return write.await };
            let acking = receipts.acking.clone().read_owned().await;
            write.await?;
            // If the hub stays away, the letters are shown again later, which is the safe way to be wrong.
            tokio::spawn(async move { drop((shown.ack().await, acking)) });
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let message = self.transport.receive().await;
        if message.is_none() {
            self.receipts.host_left.cancel();
        }
        message
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
