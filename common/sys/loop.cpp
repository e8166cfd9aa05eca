#include "common/sys/loop.hpp"

#include <sys/prctl.h>
#include <sys/uio.h>

#include <csignal>
#include <cstdlib>
#include <deque>

#include "common/sys/pace.hpp"

namespace cordon {
namespace {

constexpr std::size_t least_read = 16 << 10;
constexpr std::size_t full_read = 256 << 10;
constexpr std::size_t full_write = 1 << 20;
constexpr std::size_t most_expected = 256 << 20;

// libuv may touch a handle until the loop's next turn, so the loop frees it.
template <typename Handle>
void close_handle(Handle* handle) {
    uv_close(reinterpret_cast<uv_handle_t*>(handle),
             [](uv_handle_t* closed) { delete reinterpret_cast<Handle*>(closed); });
}

bool would_block() {
    return errno == EAGAIN || errno == EINTR;
}

}  // namespace

bool open_loop() {
    Filter no_rings(SCMP_ACT_ALLOW);
    no_rings.add(answer(SCMP_SYS(io_uring_setup), ENOSYS));
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !no_rings.load()) return false;
    return std::signal(SIGPIPE, SIG_IGN) != SIG_ERR && uv_default_loop() != nullptr;
}

void run_loop(const Confined& /*proof*/) {
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    std::_Exit(255);  // Every ending exits from a callback.
}

void defer(std::function<void()> work) {
    static std::deque<std::function<void()>> queue;
    static uv_idle_t idle{};
    if (idle.loop == nullptr) uv_idle_init(uv_default_loop(), &idle);
    queue.push_back(std::move(work));
    uv_idle_start(&idle, [](uv_idle_t* handle) {
        for (std::size_t due = queue.size(); due > 0; --due) {
            const auto next = std::move(queue.front());
            queue.pop_front();
            next();
            pace();
        }
        if (queue.empty()) uv_idle_stop(handle);
    });
}

Timer::Timer(std::function<void()> fire) : fire_(std::move(fire)), handle_(new uv_timer_t) {
    uv_timer_init(uv_default_loop(), handle_);
    handle_->data = this;
}

Timer::~Timer() {
    close_handle(handle_);
}

void Timer::start(Millis after, Millis repeat) {
    uv_update_time(uv_default_loop());
    uv_timer_start(
        handle_, [](uv_timer_t* handle) { static_cast<Timer*>(handle->data)->fire_(); }, after.count(),
        repeat.count());
}

void Timer::stop() {
    uv_timer_stop(handle_);
}

bool Timer::active() const {
    return uv_is_active(reinterpret_cast<uv_handle_t*>(handle_)) != 0;
}

Poll::Poll(int fd, std::function<void(int)> ready) : ready_(std::move(ready)), handle_(new uv_poll_t) {
    // A descriptor that cannot be watched would hang the run until its deadline. Dying ends it now.
    if (uv_poll_init(uv_default_loop(), handle_, fd) != 0) std::_Exit(255);
    handle_->data = this;
}

Poll::~Poll() {
    close_handle(handle_);
}

void Poll::want(int events) {
    if (events == std::exchange(wanted_, events)) return;
    uv_poll_start(handle_, events, [](uv_poll_t* handle, int status, int ready) {
        pace();
        auto& self = *static_cast<Poll*>(handle->data);
        if (status < 0) self.wanted_ = 0;  // libuv has stopped the handle.
        self.ready_(status < 0 ? UV_READABLE | UV_WRITABLE : ready);
    });
}

Stream::Stream(Fd fd, std::function<void()> changed)
    : fd_(std::move(fd)),
      changed_(std::move(changed)),
      poll_(fd_.get(), [this](int events) { on_ready(events); }) {}

void Stream::read(bool on) {
    reading_ = on;
    update();
}

void Stream::read_now() {
    if (ended_) return;
    const std::span<char> room = input.room(std::clamp(input.size(), least_read, full_read));
    const ssize_t got = ::read(fd_.get(), room.data(), room.size());
    if (got > 0) input.commit(static_cast<std::size_t>(got));
    ended_ = got == 0 || (got < 0 && !would_block());
    update();
}

void Stream::expect(std::size_t size) {
    // The size is a peer's word, so it counts only once the message has proved large, and only so far.
    size = std::min(size, most_expected);
    if (input.size() >= full_read && size > input.size()) input.room(size - input.size() + full_read);
}

void Stream::write(std::initializer_list<std::string_view> parts) {
    if (broken_) return;
    std::size_t sent = 0;
    if (output_.empty()) {
        std::array<iovec, 8> pieces{};
        int count = 0;
        for (const std::string_view part : parts)
            pieces.at(count++) = {const_cast<char*>(part.data()), part.size()};
        // A failure is met again, and reported, when the loop retries.
        sent = static_cast<std::size_t>(std::max<ssize_t>(::writev(fd_.get(), pieces.data(), count), 0));
    }
    // All at once, or a short last part would double the room that a long one has taken.
    std::size_t size = 0;
    for (const std::string_view part : parts) size += part.size();
    if (size > sent) output_.room(size - sent);
    for (const std::string_view part : parts) {
        const std::size_t skipped = std::min(sent, part.size());
        if (skipped < part.size()) output_.append(part.substr(skipped));
        sent -= skipped;
    }
    behind_ = behind_ || !output_.empty();
    update();
}

void Stream::write_now() {
    if (output_.empty()) return;
    // The peer makes its own copies of a message as soon as it has the last byte, and this process may not
    // run again until it has. So a large message's memory is given back before its last part leaves.
    if (output_.size() <= full_write) output_.shrink();
    const ssize_t sent = ::write(fd_.get(), output_.view().data(), std::min(output_.size(), full_write));
    if (sent > 0) output_.consume(static_cast<std::size_t>(sent));
    broken_ = sent < 0 && !would_block();
    if (broken_) output_.clear();
}

void Stream::on_ready(int events) {
    if ((events & UV_WRITABLE) != 0) write_now();
    if ((events & UV_READABLE) != 0 && reading_) read_now();
    behind_ = !output_.empty();
    update();
    changed_();
}

void Stream::update() {
    // A wider pipe wakes each side less often. It counts against the user's quota, so only a full one grows.
    if (std::max(input.size(), output_.size()) >= 64 << 10 && !std::exchange(widened_, true))
        ::fcntl(fd_.get(), F_SETPIPE_SZ, 1 << 20);
    poll_.want((reading_ && !ended_ ? UV_READABLE : 0) | (behind_ ? UV_WRITABLE : 0));
}

}  // namespace cordon
