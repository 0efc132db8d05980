use super::caller::Caller;
use super::link::Socket;

pub(super) async fn serve(socket: Socket, _caller: Caller, _channel: std::sync::Arc<str>) {
    drop(socket.into_io());
}
