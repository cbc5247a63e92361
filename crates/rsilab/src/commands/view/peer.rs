//! Who is at the other end of a connection on loopback. The kernel lists each socket with the user who made it.

use std::net::SocketAddr;

use procfs::ProcResult;
use procfs::net::{TcpNetEntry, tcp, tcp6};

/// The list can skip a socket when others come and go while it is read.
const LOOKS: u32 = 3;

pub fn is_same_user(client: SocketAddr, server: SocketAddr) -> ProcResult<bool> {
    // A socket that was closed has no inode, and is listed as root's.
    let is_client = |socket: &TcpNetEntry| {
        socket.inode != 0 && plain(socket.local_address) == client && plain(socket.remote_address) == server
    };
    for _ in 0..LOOKS {
        // A client may reach 127.0.0.1 from an IPv6 socket; a kernel without IPv6 has no such list.
        let socket = tcp()?.into_iter().find(is_client).or_else(|| tcp6().ok()?.into_iter().find(is_client));
        if let Some(socket) = socket {
            return Ok(socket.uid == rsilab_store::user_id());
        }
    }
    Ok(false)
}

fn plain(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
