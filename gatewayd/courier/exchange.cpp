#include "gatewayd/courier/exchange.hpp"

#include <algorithm>

#include "common/json/json.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::courier {
namespace {

// After these, other exchanges and the guard's messages get their turn. That costs a millisecond, so a turn
// has room for a whole window of TLS records.
constexpr int steps_in_a_turn = 128;
// Up to this size, the messages of one turn go to the guard together, which then wakes only once.
constexpr std::size_t small_message = 16 << 10;

}  // namespace

using Io = Connection::Io;

Exchange::Exchange(Upstream& upstream, Stream& guard, std::uint64_t id, std::string_view request,
                   std::function<void()> over, const std::optional<ModelReading>& model)
    : upstream_(upstream),
      guard_(guard),
      id_(id),
      over_(std::move(over)),
      bodiless_(request.starts_with("HEAD ")),
      resume_([this] { advance(); }) {
    if (model) model_.emplace(*model);
    const std::string_view line = request.substr(0, request.find("\r\n"));
    const std::size_t space = line.find(' ');
    if (upstream.source.registry != Registry::none)
        package_.emplace(upstream.source, upstream.url, line.substr(space + 1));
    request_.append(upstream.opening(line.substr(0, space), line.substr(space + 1)));
    request_.append(request.substr(line.size() + 2));
}

void Exchange::start_on_new(Fd socket) {
    connection_ = std::make_unique<Connection>(std::move(socket));
    connection_->ready = [this] { advance(); };
    const Url& peer = upstream_.proxy ? *upstream_.proxy : upstream_.url;
    if (peer.secure && !connection_->secure(*upstream_.trust, peer.address.host)) return fail(End::tls);
    upstream_.tunnelled() ? ask_for_tunnel() : send_request();
    advance();
}

void Exchange::start_on_used(std::unique_ptr<Connection> connection) {
    connection_ = std::move(connection);
    connection_->ready = [this] { advance(); };
    send_request();
    advance();
}

void Exchange::ask_for_tunnel() {
    tunnelling_ = true;
    unsent_.append(upstream_.tunnel_request());
    const auto judge = [this](const Head& head) {
        if (head.status >= 300) end_ = End::proxy;
    };
    response_.emplace(true, ResponseReader::Listener{judge, {}});
}

void Exchange::send_request() {
    tunnelling_ = false;
    unsent_ = std::exchange(request_, {});
    const auto take = [this](std::string_view bytes) { take_content(bytes, false); };
    response_.emplace(bodiless_,
                      ResponseReader::Listener{[this](const Head& head) { tell_head(head); }, take});
}

void Exchange::acknowledge(std::size_t bytes) {
    room_ += bytes;
    if (!content_.empty()) advance();
}

void Exchange::fail(End why) {
    end_ = why;
    advance();
}

void Exchange::advance() {
    tell_content();
    // While the guard has no room nothing is read, and the endpoint has to wait.
    for (int step = 1; !end_ && content_.size() <= room_ && move_bytes(); ++step) {
        // TLS gives 16 KiB at a time. What has already arrived goes on together, as each message wakes three
        // processes.
        if (content_.size() >= max_data) tell_content();
        if (step < steps_in_a_turn) continue;
        resume_.start(Millis(1));
        break;
    }
    tell_content();
    if (end_ && end_ != End::whole) connection_.reset();
    if (connection_) connection_->wait();
    const bool is_over = end_ && content_.empty();
    if (is_over) tell(Kind::end, static_cast<int>(*end_));
    if (!untold_.empty()) guard_.write({untold_.view()});
    untold_.clear();
    if (is_over) std::function{over_}();
}

// False if nothing can move now.
bool Exchange::move_bytes() {
    // A model's reply can be over before its response is. One more read may find that end too, and so keep
    // the connection, but nobody waits for it.
    const bool is_last_read = model_ && model_->over();
    const Io wrote = unsent_.empty() ? Io::blocked : connection_->write(unsent_);
    if (wrote == Io::moved) return true;
    // An endpoint may answer before it has read all of the request, and close.
    const Io got = connection_->read(received_);
    if (got == Io::blocked && wrote == Io::blocked && !is_last_read) return false;
    if (got == Io::moved && !response_->read(received_)) end_ = End::bad_http;
    if (got == Io::ended) response_->read_end();
    if (end_) return true;
    if (response_->complete()) {
        finish_response();
    } else if (is_last_read) {
        connection_.reset();
        end_ = End::whole;
    } else if (got != Io::moved) {
        end_ = connection_->failure();
    }
    return true;
}

// A success is whole or it fails. An error is a failure already, and its words may help the agent.
void Exchange::take_content(std::string_view bytes, bool last) {
    if (end_) return;
    Buffer& searched = model_ ? model_->input() : content_;
    if (!packed_) {
        redactor_->filter(bytes, last, searched);
    } else if (!packed_->filter(bytes, last, searched)) {
        end_ = packed_->found() ? End::secret : End::compressed;
    }
    if (redactor_->removed() && succeeded_) {
        searched.clear();
        end_ = End::secret;
    }
    if (model_ && !end_) model_->read(last, content_);
    if (model_ && model_->found_key()) end_ = End::secret;
    if (model_ && model_->refused_key()) upstream_.judge.note(KeyVerdict::refused, rotations_);
    if (package_ && !end_) package_->read(bytes);
    if (package_ && !end_ && last) tell_leads(package_->finish());
}

void Exchange::finish_response() {
    const bool in_step = unsent_.empty() && received_.empty();
    if (!tunnelling_) {
        take_content({}, true);
        if (!in_step || !response_->keep_alive()) connection_.reset();
        if (!end_) end_ = End::whole;
    } else if (!in_step) {
        end_ = End::proxy;  // What the proxy added must not pass for the endpoint's words.
    } else if (connection_->secure(*upstream_.trust, upstream_.url.address.host)) {
        send_request();
    } else {
        end_ = End::tls;
    }
}

void Exchange::tell_head(const Head& head) {
    if (head.status == 401 && rotations_ == upstream_.rotations) upstream_.refused = true;
    const std::vector<std::string> secrets =
        MUTATED(redaction) ? std::vector<std::string>() : upstream_.secrets;
    succeeded_ = head.status < 300;
    redactor_.emplace(secrets, succeeded_ ? Redactor::piece_in_content : Redactor::piece_in_errors);
    // Most headers go no further than the guard, so a secret there spoils only its own header.
    Redactor of_headers = *redactor_;
    Head clean = head;
    std::string lines;
    for (auto& [name, value] : clean.fields) {
        name = json::fold_case(of_headers.filter_whole(name));
        if (name == "content-encoding" || name == "transfer-encoding")
            note_coding(name, json::fold_case(value));
        value = of_headers.filter_whole(value);
        lines.append(name).append(":").append(value).append("\n");
    }
    judge_key(clean);
    if (package_) package_->read_head(clean);
    if (model_ && redactor_->has_secrets()) model_->search_with(*redactor_);
    if (model_) lines = model_->read_head(clean);
    if (lines.size() > max_head) end_ = End::bad_http;
    if (end_) return;
    tell(Kind::head, head.status, lines);
}

void Exchange::judge_key(const Head& head) {
    const auto wants_scope = [](const Head::Field& field) {
        return field.name == "www-authenticate" && field.value.contains("insufficient_scope");
    };
    KeyJudge& judge = upstream_.judge;
    if (succeeded_) judge.note_success(rotations_);
    if (head.status == 401) judge.note(KeyVerdict::refused, rotations_);
    if (head.status != 403) return;
    std::ranges::any_of(head.fields, wants_scope) ? judge.note(KeyVerdict::lacks_scope, rotations_)
                                                  : judge.note_forbidden();
}

void Exchange::note_coding(std::string_view header, std::string_view coding) {
    if (!redactor_->has_secrets() || bodiless_ || coding.empty() || coding == "identity" ||
        coding == "chunked")
        return;
    const bool searchable = coding == "gzip" || coding == "x-gzip" || coding == "deflate";
    if (searchable && header == "content-encoding" && !packed_) {
        packed_.emplace(*redactor_);
    } else {
        end_ = End::compressed;
    }
}

void Exchange::tell_content() {
    tell_of_removal();
    if (const auto report = model_ ? model_->take_report() : std::nullopt)
        tell(Kind::model_report, 0, bytes_of(*report));
    while (!content_.empty() && room_ > 0) {
        const std::string_view piece = content_.view().substr(0, std::min(room_, max_data));
        tell(Kind::data, 0, piece);
        room_ -= piece.size();
        content_.consume(piece.size());
    }
}

void Exchange::tell_leads(std::string_view lines) {
    for (std::size_t at = 0; at < lines.size(); at += max_data)
        tell(Kind::leads, 0, lines.substr(at, max_data));
}

void Exchange::tell_of_removal() {
    if (redactor_ && redactor_->removed() && !succeeded_ && !std::exchange(told_of_removal_, true))
        tell(Kind::removed);
}

void Exchange::tell(Kind kind, int detail, std::string_view body) {
    const Header header{id_, static_cast<std::uint32_t>(body.size()), kind,
                        static_cast<std::uint16_t>(detail)};
    if (body.size() <= small_message) {
        untold_.append(header.bytes());
        untold_.append(body);
        return;
    }
    guard_.write({untold_.view(), header.bytes(), body});
    untold_.clear();
}

}  // namespace cordon::courier
