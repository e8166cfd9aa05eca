#include "inspector/baseline/approvers.hpp"

#include "common/text/failure.hpp"

namespace cordon::inspector {

Fd listen_for_approvers(const std::string& run) {
    Fd socket(must(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    const ApproversAddress name(run);
    must(::bind(socket.get(), name.get(), static_cast<socklen_t>(name.size)), "make the approvers' socket");
    must(::listen(socket.get(), 16), "listen for approvers");
    return socket;
}

}  // namespace cordon::inspector
