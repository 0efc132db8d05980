use super::caller::Caller;
use super::link::Socket;

pub(super) async fn serve(socket: Socket, _caller: Caller) {
    drop(socket.into_io());
}
