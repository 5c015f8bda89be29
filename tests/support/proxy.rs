//! A TCP proxy that can lose a reply, or freeze.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::PATIENCE;

#[derive(Clone, PartialEq)]
pub enum Fault {
    None,
    /// Passes on the next request that holds this text, and cuts the connection when its reply comes.
    /// The fault then becomes the one given.
    LoseReplyTo(&'static str, Box<Fault>),
    /// Closes every connection as it comes.
    Refuse,
    /// Passes nothing on, and closes nothing.
    Freeze,
}

pub struct Proxy {
    pub url: String,
    pub port: u16,
    fault: watch::Sender<Fault>,
    connections: Arc<AtomicUsize>,
    _server: AbortOnDropHandle<()>,
}

impl Proxy {
    /// `target` is a loopback URL that ends in its port.
    pub async fn to(target: &str) -> Proxy {
        let target: u16 = target.rsplit_once(':').unwrap().1.parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, fault, connections) =
            (listener.local_addr().unwrap().port(), watch::Sender::new(Fault::None), Arc::new(AtomicUsize::new(0)));
        let (faults, count) = (fault.clone(), connections.clone());
        let server = tokio::spawn(async move {
            let mut open = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, SeqCst);
                open.spawn(pass(client, target, faults.clone()));
            }
        });
        Proxy {
            url: format!("http://127.0.0.1:{port}"),
            port,
            fault,
            connections,
            _server: AbortOnDropHandle::new(server),
        }
    }

    pub fn set(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }

    pub async fn until_reply_is_lost(&self) {
        let mut faults = self.fault.subscribe();
        let lost = faults.wait_for(|fault| !matches!(fault, Fault::LoseReplyTo(..)));
        tokio::time::timeout(PATIENCE, lost).await.expect("the request comes").unwrap();
    }

    pub fn connections(&self) -> usize {
        self.connections.load(SeqCst)
    }
}

async fn pass(mut client: TcpStream, target: u16, fault: watch::Sender<Fault>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut up, mut down, mut after_loss) = (vec![0; 65_536], vec![0; 65_536], None);
    loop {
        let (is_request, length) = tokio::select! { read = client.read(&mut up) => (true, read?), read = server.read(&mut down) => (false, read?) };
        let now = fault.subscribe().wait_for(|fault| *fault != Fault::Freeze).await.unwrap().clone();
        match now {
            _ if length == 0 => return Ok(()),
            Fault::Refuse => return Ok(()),
            Fault::LoseReplyTo(text, then) if is_request && String::from_utf8_lossy(&up[..length]).contains(text) => {
                after_loss = Some(*then)
            }
            _ => {}
        }
        if is_request {
            server.write_all(&up[..length]).await?;
        } else if let Some(then) = after_loss.take() {
            fault.send_replace(then);
            return Ok(());
        } else {
            client.write_all(&down[..length]).await?;
        }
    }
}
