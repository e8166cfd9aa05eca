// The guard's end of the socket to a courier.
#include "gatewayd/http/transfer.hpp"

#include <set>

#include "common/http/target.hpp"
#include "common/json/json.hpp"
#include "common/packages/leads.hpp"
#include "common/text/url.hpp"

namespace cordon::gatewayd {

using courier::End;
using courier::Header;
using courier::Kind;

namespace {

bool is_one_line(std::string_view text) {
    return std::ranges::none_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

bool is_field_list(std::string_view lines) {
    while (!lines.empty()) {
        const std::size_t end = lines.find('\n');
        if (end == lines.npos || !is_one_line(lines.substr(0, end))) return false;
        lines.remove_prefix(end + 1);
    }
    return true;
}

std::optional<courier::ModelReport> report_in(std::string_view body) {
    courier::ModelReport report;
    if (body.size() != sizeof report) return std::nullopt;
    body.copy(reinterpret_cast<char*>(&report), sizeof report);
    const bool is_bounded = std::max(report.input, report.output) <= courier::max_tokens &&
                            static_cast<std::size_t>(report.state) < courier::reply_states.size();
    return is_bounded ? std::optional(report) : std::nullopt;
}

// Nothing if a part of it could break out of its line.
std::optional<std::string> head_of(const Transfer::Request& request) {
    const auto url = parse_url(request.url);
    if (!url || url->target.contains(' ') || !is_one_line(request.method + url->target)) return std::nullopt;
    std::string head = request.method + ' ' + url->target + "\r\n";
    for (const std::string& line : request.headers) {
        if (line.empty() || !is_one_line(line)) return std::nullopt;
        head += line + "\r\n";
    }
    if (!request.content().empty() || request.method == "POST" || request.method == "PUT" ||
        request.method == "PATCH")
        head += "Content-Length: " + std::to_string(request.content().size()) + "\r\n";
    return head + "\r\n";
}

}  // namespace

class CourierLink {
public:
    CourierLink(Fd socket, bool has_leads) : has_leads_(has_leads), soon_([this] { serve(); }) {
        stream_.emplace(std::move(socket), [this] { serve(); }).read(true);
    }

    std::uint64_t add(Transfer& transfer) {
        transfers_[++last_id_] = &transfer;
        unsent_.insert(last_id_);
        hand_over();
        if (!changed_.empty()) soon_.start(Millis(0));
        return last_id_;
    }

    void remove(const Transfer& transfer) {
        transfers_.erase(transfer.id_);
        changed_.erase(transfer.id_);
        if (unsent_.erase(transfer.id_) == 0 && !transfer.done()) send({transfer.id_, 0, Kind::cancel});
    }

    void acknowledge(Transfer& transfer) {
        if (transfer.held_ || transfer.done() || transfer.unacknowledged_ < courier::window / 4) return;
        send(
            {transfer.id_, 0, Kind::acknowledge, static_cast<std::uint16_t>(transfer.unacknowledged_ >> 10)});
        transfer.unacknowledged_ %= 1 << 10;
    }

private:
    void send(const Header& header, std::string_view head = {}, std::string_view body = {}) {
        if (stream_) stream_->write({header.bytes(), head, body});
    }

    // A request stays with its transfer while the courier is behind, so a call that ends leaves nothing
    // queued.
    void hand_over() {
        while (!unsent_.empty() && (!stream_ || stream_->backlog() == 0)) {
            const std::uint64_t id = unsent_.extract(unsent_.begin()).value();
            const Transfer::Request& request = transfers_.at(id)->request_;
            auto head = head_of(request);
            if (!stream_ || !head) {
                end(id, stream_ ? End::bad_request : End::courier_lost);
                continue;
            }
            if (request.model) head->insert(0, courier::bytes_of(*request.model));
            const auto size = static_cast<std::uint32_t>(head->size() + request.content().size());
            send({id, size, request.model ? Kind::model_request : Kind::request}, *head, request.content());
            std::string().swap(transfers_.at(id)->request_.body);
        }
    }

    void serve() {
        if (stream_ && (!read_messages() || stream_->ended())) lose();
        hand_over();
        // Owners hear only now, when they may start and destroy transfers.
        for (const std::uint64_t id : std::exchange(changed_, {})) {
            if (!transfers_.contains(id)) continue;
            std::function{transfers_.at(id)->changed_}();
            if (transfers_.contains(id)) acknowledge(*transfers_.at(id));
        }
    }

    bool read_messages() {
        Buffer& input = stream_->input;
        while (const auto header = framing::peek<courier::Header>(input.view())) {
            if (header->size > courier::max_data) return false;
            const auto body = framing::body(*header, input.view());
            if (!body) break;
            if (header->id > last_id_ || unsent_.contains(header->id)) return false;
            // A message may cross the cancellation of its transfer.
            const auto found = transfers_.find(header->id);
            if (found != transfers_.end() && !accept(*found->second, *header, *body)) return false;
            input.consume(sizeof *header + body->size());
        }
        return true;
    }

    bool accept(Transfer& transfer, const Header& header, std::string_view body) {
        if (transfer.done()) return false;
        const bool has_head = transfer.status_ != 0;
        switch (header.kind) {
            case Kind::head:
                if (has_head || header.detail < 200 || header.detail > 999) return false;
                if (body.size() > courier::max_head || !is_field_list(body)) return false;
                transfer.status_ = header.detail;
                transfer.fields_ = '\n' + std::string(body);
                if (transfer.request_.tell_head) changed_.insert(header.id);
                return true;
            case Kind::data:
                transfer.unacknowledged_ += body.size();
                if (!has_head || body.empty() || transfer.unacknowledged_ > courier::window) return false;
                transfer.body.append(body);
                changed_.insert(header.id);
                return true;
            case Kind::model_report: {
                const auto report = report_in(body);
                if (!has_head || !transfer.request_.model || !report) return false;
                transfer.report_ = *report;
                changed_.insert(header.id);
                return true;
            }
            case Kind::leads:
                if (!has_head || !has_leads_) return false;
                return transfer.leads_.append(body).size() <= packages::max_leads;
            case Kind::removed: return !std::exchange(transfer.secret_removed_, true);
            case Kind::end:
                if (header.detail >= courier::ends.size()) return false;
                if (static_cast<End>(header.detail) == End::whole && !has_head) return false;
                end(header.id, static_cast<End>(header.detail));
                return true;
            default: return false;
        }
    }

    // For the rest of the run.
    void lose() {
        stream_.reset();
        for (const auto& [id, transfer] : transfers_) {
            if (!transfer->done()) end(id, End::courier_lost);
        }
    }

    void end(std::uint64_t id, End how) {
        transfers_.at(id)->end_ = how;
        changed_.insert(id);
    }

    bool has_leads_;
    std::optional<Stream> stream_;
    std::uint64_t last_id_ = 0;
    std::map<std::uint64_t, Transfer*> transfers_;
    std::set<std::uint64_t> unsent_, changed_;
    Timer soon_;
};

Http::Http(const Plan& plan) {
    int slot = gatewayd_slot::first_courier;
    for (const Endpoint* endpoint : plan.endpoints()) {
        const bool has_leads = endpoint->registry != Registry::none;
        routes_[endpoint] = {endpoint->url, std::make_shared<CourierLink>(Fd(slot++), has_leads)};
    }
}

Transfer::Transfer(Http& /*http*/, const Route& route, Request request, std::function<void()> changed)
    : courier_(*route.courier), request_(std::move(request)), changed_(std::move(changed)) {
    id_ = courier_.add(*this);
}

Transfer::~Transfer() {
    courier_.remove(*this);
}

void Transfer::hold(bool held) {
    held_ = held;
    courier_.acknowledge(*this);
}

std::string Transfer::header(std::string_view name) const {
    const std::size_t found = fields_.find('\n' + std::string(name) + ':');
    if (found == fields_.npos) return {};
    const std::size_t start = found + name.size() + 2;
    return fields_.substr(start, fields_.find('\n', start) - start);
}

std::string Transfer::joined_header(std::string_view name) const {
    const std::string opening = '\n' + std::string(name) + ':';
    std::string joined;
    for (std::size_t at = fields_.find(opening); at != fields_.npos; at = fields_.find(opening, at)) {
        at += opening.size();
        const std::string_view value = std::string_view(fields_).substr(at, fields_.find('\n', at) - at);
        if (value != joined) joined.append(joined.empty() ? "" : ", ").append(value);
    }
    return joined;
}

std::set<std::string> Transfer::header_names() const {
    std::set<std::string> names;
    for (std::string_view lines = fields_; !lines.empty();) {
        std::string_view line = http::take_until(lines, '\n');
        if (!line.empty()) names.emplace(http::take_until(line, ':'));
    }
    return names;
}

bool Transfer::is_event_stream() const {
    return status() == 200 && json::fold_case(header("content-type")).starts_with("text/event-stream");
}

std::string_view Transfer::failure() const {
    return courier::ends.at(static_cast<std::size_t>(end_.value_or(End::whole))).word;
}

std::string Transfer::trouble() const {
    if (failure().empty()) return "HTTP status " + std::to_string(status());
    return std::string(courier::ends.at(static_cast<std::size_t>(*end_)).sentence);
}

}  // namespace cordon::gatewayd
