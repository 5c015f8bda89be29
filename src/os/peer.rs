//! Which OS user is at the other end of a loopback connection.

use std::net::SocketAddr;

/// Whether the peer's socket is this user's. None if the OS cannot say.
#[cfg(not(target_os = "linux"))]
pub fn is_own_user(_peer: SocketAddr, _local: SocketAddr) -> Option<bool> {
    None
}

/// Whether the peer's socket is this user's. None if the OS cannot say.
///
/// Asks for the one socket by sock_diag(7), since reading `/proc/net/tcp` takes time with every socket on the machine.
#[cfg(target_os = "linux")]
pub fn is_own_user(peer: SocketAddr, local: SocketAddr) -> Option<bool> {
    use std::{net::IpAddr, os::fd::AsRawFd};

    use nix::{
        libc,
        sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket},
    };
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const ANY: [u8; 8] = [0xff; 8];

    let address = |address: SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(address) => [&address.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    let family = if peer.ip().to_canonical().is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let ports = [peer.port().to_be_bytes(), local.port().to_be_bytes()].concat();
    // An nlmsghdr, then an inet_diag_req_v2 for any state, interface and cookie.
    let header = [
        &72u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
    ]
    .concat();
    let request = [
        &header[..],
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &ANY[..4],
        &ports,
        &address(peer),
        &address(local),
        &[0; 4],
        &ANY,
    ]
    .concat();

    let netlink =
        socket(AddressFamily::Netlink, SockType::Datagram, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag)
            .ok()?;
    send(netlink.as_raw_fd(), &request, MsgFlags::empty()).ok()?;
    let mut reply = [0; 512];
    let length = recv(netlink.as_raw_fd(), &mut reply, MsgFlags::MSG_DONTWAIT).ok()?;
    // An nlmsghdr, then an inet_diag_msg, which ends with the uid and the inode.
    let reply = reply[..length]
        .first_chunk::<88>()
        .filter(|reply| reply[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes() && reply[20..24] == ports)?;
    // A socket that has been closed has no inode, and shows as root's.
    Some(reply[80..84] == nix::unistd::geteuid().as_raw().to_ne_bytes() && reply[84..] != [0; 4])
}
