#include "inspector/runtime/bubblewrap/bubblewrap.hpp"

#include <sys/socket.h>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/runtime/bubblewrap/gate.hpp"
#include "inspector/runtime/bubblewrap/layout.hpp"
#include "inspector/runtime/bubblewrap/system.hpp"

namespace cordon::inspector {

Pipe make_gate_channel() {
    Pipe channel = make_socket_pair();
    const int on = 1;
    must(::setsockopt(channel.write.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on), "prepare the gate");
    return channel;
}

Bubblewrap::Bubblewrap(const Site& site, const Blueprint& blueprint, const std::string& cgroup_name,
                       Pipe gate)
    : site_(site),
      name_(blueprint.name),
      program_(blueprint.program),
      uid_(::geteuid() == 0 ? blueprint.uid : ::geteuid()),
      gate_(std::move(gate.write)),
      log_(make_memory_file()),
      locks_(!can_make_devices()),
      cgroup_(site.cgroups, cgroup_name, site.config.plan.limits) {
    const Limits& limits = site.config.plan.limits;
    Layout layout(site, blueprint, cgroup_name);
    expected_ = {.mounts = std::move(layout.mounts),
                 .network = blueprint.network,
                 .at_gate = true,
                 .filters = layout.filters,
                 .core_limit = site.config.pin_core_limit ? 1U : 0U,
                 .processes = limits.processes,
                 .memory = site.cgroups.empty() ? std::nullopt : std::optional(limits.memory)};
    Cell cell(blueprint.uid, blueprint.gid, cgroup_);
    cell.staged = std::move(layout.staged);

    // bubblewrap keeps stdout open, so the bridge sees EOF only once the exit status is settled. Its own
    // errors go to the log; the gate puts the real stderr in place.
    const Fd orders = make_memory_file(layout.orders);
    const auto [in, out, err] = blueprint.streams;
    Command command{.argv = std::move(layout.arguments),
                    .slots = {in, out, log_.get(), gate.read.get(), orders.get(), err},
                    .namespaces = cell.namespaces(),
                    .cgroup = cgroup_.unified_folder(),
                    .prepare = [&cell] { cell.enter(); }};
    for (const Fd& file : layout.files) command.slots.push_back(file.get());
    try {
        process_.emplace(command);
    } catch (const Failure& failure) {
        refuse("{}; {}", failure.message, sandbox_advice(failure.message));
    }
}

void Bubblewrap::inspect(const Waiter& waiter) {
    if (gate_pid_ == 0) await_gate(waiter);
    seen_ = observe(gate_pid_);
    const std::string fault = verify(seen_, expected_);
    if (!fault.empty() && !MUTATED(admission))
        refuse("the sandbox of {} failed inspection: {}", name_, fault);
}

void Bubblewrap::await_gate(const Waiter& waiter) {
    gate::Report report{};
    iovec data{&report, sizeof report};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr message{
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    waiter.await(gate_.get());
    if (::recvmsg(gate_.get(), &message, 0) != sizeof report || CMSG_FIRSTHDR(&message) == nullptr) {
        // No program but bubblewrap has run, so the log is safe to show.
        waiter.await(process_->pidfd());
        std::string log = content_of(log_).substr(0, 500);
        log = log.substr(0, log.find('\n'));
        refuse("cannot build the sandbox of {}: {}; {}", name_, log.empty() ? "bubblewrap died" : log,
               cgroup_.ran_out_of_memory() ? "raise limits.memory" : sandbox_advice(log));
    }
    const char* error = std::strerror(report.error);
    const std::string_view detail(report.detail.data(),
                                  ::strnlen(report.detail.data(), report.detail.size()));
    switch (report.problem) {
        case gate::Problem::none:
            if (detail.empty() || !site_.on_unreadable) break;
            site_.on_unreadable(
                fmt::format("{} runs as uid {} and cannot read {}; change its owner or its permissions",
                            name_, uid_, printable(detail)));
            break;
        case gate::Problem::interpreter:
            if (detail.ends_with('\r'))
                refuse("{} cannot start: the #! line of {} ends in CRLF; save the file with LF line ends",
                       name_, program_.command[0]);
            refuse(
                "{} cannot start: {} needs the interpreter \"{}\", which is not in its sandbox; correct its "
                "#! line, or grant that path",
                name_, program_.command[0], printable(detail));
        case gate::Problem::byte_order_mark:
            refuse("{} cannot start: {} has a byte order mark before its #! line; save it without", name_,
                   program_.command[0]);
        case gate::Problem::library:
            refuse("{} cannot start: {}; install that library, or grant its folder", name_,
                   printable(detail));
        case gate::Problem::program:
            refuse(
                "{} has no program {} in its sandbox ({}); it sees only /usr and the paths that it is "
                "granted",
                name_, program_.command[0], error);
        case gate::Problem::filter:
            refuse(
                "the sandbox of {} failed inspection: seccomp: its filter is not Cordon's; check that "
                "`bwrap` on PATH is bubblewrap itself",
                name_);
        case gate::Problem::workdir:
            refuse("{} cannot start in {} ({}); correct workdir", name_, program_.workdir.string(), error);
        case gate::Problem::access: {
            if (std::cmp_greater_equal(report.index, program_.grants.size())) {
                refuse(
                    "{} runs as uid {} and cannot read {} ({}); correct agent.command, or the file's "
                    "permissions",
                    name_, uid_, program_.script(), error);
            }
            const Grant& grant = program_.grants.at(report.index);
            refuse(
                "{}: {} runs as uid {} and cannot {} {} ({}); change its permissions, or give a server a "
                "`user`",
                grant.origin, name_, uid_, grant.writable ? "write" : "read", grant.source.string(), error);
        }
        default: refuse("cannot restrict the sandbox of {}: {}", name_, error);
    }
    ucred sender{};
    std::memcpy(&sender, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof sender);
    gate_pid_ = sender.pid;
}

void Bubblewrap::open_gate() const {
    send_byte(gate_.get(), signal_byte::admit);
}

void Bubblewrap::seal() {
    gate_.reset();
    log_.reset();
}

}  // namespace cordon::inspector
