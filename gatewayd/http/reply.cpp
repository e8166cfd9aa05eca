#include "gatewayd/http/reply.hpp"

#include "common/http/headers.hpp"
#include "common/http/target.hpp"
#include "common/json/json.hpp"
#include "common/sys/mutation.hpp"
#include "gatewayd/courier/messages.hpp"

namespace cordon::http {
namespace {

using std::unexpected;

// A reply with more than this many different names fails, since each is looked up.
constexpr std::size_t max_names = 256;

// These have rules of their own.
constexpr std::string_view handled_apart = "content-range link location";
// A client needs these to read the content, so they pass even where others do not.
constexpr std::string_view essential =
    "accept-ranges age allow cache-control content-disposition content-encoding content-language "
    "content-type date digest etag expires last-modified preference-applied ratelimit repr-digest "
    "retry-after vary x-checksum-md5 x-checksum-sha1 x-checksum-sha256 x-next-page x-ratelimit-limit "
    "x-ratelimit-remaining x-ratelimit-reset x-request-id x-total x-total-count x-total-pages";

bool is_among(std::string_view names, std::string_view name) {
    while (!names.empty()) {
        if (take_until(names, ' ') == name) return true;
    }
    return false;
}

void add(std::string& headers, std::string_view name, std::string_view value) {
    if (!value.empty()) headers.append(name).append(": ").append(value).append("\r\n");
}

// Each <URL> of a Link header that leads to a sink, as an agent on the loopback reaches it.
std::string links_on_loopback(const Links& links, std::size_t own, std::string_view rest) {
    std::string changed;
    while (!rest.empty()) {
        changed += take_until(rest, '<');
        if (rest.empty()) break;
        const std::string_view url = take_until(rest, '>');
        changed += '<' + links.on_loopback(own, url).value_or(std::string(url)) + '>';
    }
    return changed;
}

// Ranges of other units, such as a table's rows, do not cut a word.
bool is_cut_into_bytes(std::uint16_t status, const std::string& content_range) {
    return status == 206 && (content_range.empty() || json::fold_case(content_range).contains("bytes"));
}

std::optional<Slice> whole_content(const Asked& asked, const HeaderOf& header) {
    const auto length = parse_size(header("content-length"));
    // The size of compressed text tells an agent whether its echoed guess resembles the key.
    const bool tells_of_key = asked.has_key && !header("content-encoding").empty();
    if (!length || asked.bodiless || tells_of_key) return std::nullopt;
    return Slice{.size = *length, .of = *length};
}

}  // namespace

std::expected<ReplyHead, std::string_view> reply_head(const Asked& asked, std::uint16_t status,
                                                      const std::set<std::string>& names,
                                                      const HeaderOf& header, Links& links) {
    if (names.size() > max_names) return unexpected("a reply with more than 256 headers");
    ReplyHead head{status};
    std::string content_range = header("content-range");
    const bool may_cut_key =
        asked.has_key && is_cut_into_bytes(status, content_range) && !MUTATED(http_ranges);
    if (may_cut_key && !asked.bodiless) {
        head.slice = asked.range ? asked.range->slice(content_range) : std::nullopt;
        if (!head.slice) return unexpected("a reply in slices that cannot be searched for the key");
        content_range = head.slice->content_range;
        if (head.slice->size == 0)
            return ReplyHead{416, "content-range: " + content_range + "\r\n", head.slice};
    } else if (status != 204 && status != 304) {
        head.slice = whole_content(asked, header);
    }
    add(head.headers, "content-range", content_range);
    if (asked.bodiless) add(head.headers, "content-length", header("content-length"));
    for (const std::string& name : names) {
        const std::string value = header(name);
        // A checksum of a few bytes gives them away, and a server that repeats the key in every reply would
        // otherwise be of no use.
        const bool tells_of_key = may_cut_key || (asked.has_key && value.contains(courier::removed_word));
        if (is_among(essential, name) ||
            !(is_among(handled_apart, name) || is_withheld(name) || tells_of_key))
            add(head.headers, name, value);
    }
    for (const std::string& name : asked.left_out) add(head.headers, "cordon-not-sent", name);

    // A redirect is never followed from here. The agent's client follows it, and that is a call of its own.
    const std::string location = header("location"), link = header("link");
    const auto inside = links.on_loopback(asked.sink, location);
    if (status / 100 == 3 && !location.empty()) {
        if (!inside && !MUTATED(http_redirects)) return unexpected("a redirect to a URL that is no sink's");
        links.remember_redirect(asked.sink, location);
    }
    add(head.headers, "location", asked.on_loopback ? inside.value_or(location) : location);
    add(head.headers, "link", asked.on_loopback ? links_on_loopback(links, asked.sink, link) : link);
    return head;
}

}  // namespace cordon::http
