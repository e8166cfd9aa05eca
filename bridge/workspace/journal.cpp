#include "bridge/workspace/journal.hpp"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <deque>

namespace cordon::workspace {
namespace {

[[noreturn]] void damaged() {
    throw Trouble{"the stored work is damaged, or from a newer Cordon"};
}

struct Extent {
    off_t start;
    std::size_t size;
};

// Some extents of a file, read as one.
class Source {
public:
    Source(int file, std::deque<Extent> extents) : file_(file), extents_(std::move(extents)) {}

    [[nodiscard]] bool at_end() { return !fill(); }

    // At least one byte, and at most `most`.
    [[nodiscard]] std::string_view some(std::size_t most) {
        if (!fill()) damaged();
        const std::string_view bytes = std::string_view(buffer_).substr(used_, most);
        used_ += bytes.size();
        return bytes;
    }

    [[nodiscard]] std::string bytes(std::size_t size) {
        if (size > PATH_MAX) damaged();
        std::string text;
        while (text.size() < size) text += some(size - text.size());
        return text;
    }

    [[nodiscard]] std::vector<std::uint64_t> numbers() {
        std::string line;
        while (!line.ends_with('\n') && line.size() < 128) line += some(1);
        line.pop_back();
        std::vector<std::uint64_t> all;
        for (const std::string_view digits : split_at(line, ' '))
            all.push_back(to_number<std::uint64_t>(digits));
        return all;
    }

private:
    bool fill() {
        while (used_ == buffer_.size() && !extents_.empty()) {
            Extent& next = extents_.front();
            buffer_.resize(std::min(next.size, max_piece));
            if (::pread(file_, buffer_.data(), buffer_.size(), next.start) != std::ssize(buffer_)) damaged();
            used_ = 0;
            next = {next.start + std::ssize(buffer_), next.size - buffer_.size()};
            if (next.size == 0) extents_.pop_front();
        }
        return used_ < buffer_.size();
    }

    int file_;
    std::deque<Extent> extents_;
    std::string buffer_;
    std::size_t used_ = 0;
};

// Nothing if the file ends first.
std::optional<std::string> line_at(int file, off_t& at) {
    std::string line(64, '\0');
    line.resize(std::max<ssize_t>(::pread(file, line.data(), line.size(), at), 0));
    if (!line.contains('\n')) return std::nullopt;
    line.resize(line.find('\n'));
    at += std::ssize(line) + 1;
    return line;
}

// The checkpoints of one file that were finished.
struct Generation {
    Fd file;
    std::uint64_t number = 0;
    std::deque<Extent> pieces, path_lists;
};

Generation read_generation(Fd file) {
    Generation found{.file = std::move(file)};
    off_t at = 0;
    const auto first = line_at(found.file.get(), at);
    if (!first) return found;
    if (!first->starts_with(journal_kind)) damaged();
    std::deque<Extent> pieces;
    Extent paths{};
    while (const auto line = line_at(found.file.get(), at)) {
        const std::vector<std::string_view> words = split_at(*line, ' ');
        // After a power failure the end of a file can hold anything.
        if (words.size() != 2) break;
        const Extent frame{at, to_number<std::uint32_t>(words[1])};
        at += static_cast<off_t>(frame.size);
        if (words[0] == "paths") paths = frame;
        if (words[0] == "piece") pieces.push_back(frame);
        if (words[0] != "end") continue;
        found.number = to_number<std::uint64_t>(first->substr(journal_kind.size()));
        found.pieces.insert(found.pieces.end(), pieces.begin(), pieces.end());
        found.path_lists.push_back(paths);
        pieces.clear();
    }
    return found;
}

// The content goes to a file of this name first, since its mark comes after it.
constexpr const char* incoming = "incoming";

void receive(Source& source, const Item& item, int root) {
    if (item.kind == Item::Kind::link) return make_link(root, incoming, source.bytes(item.size));
    if (item.kind != Item::Kind::file) return;
    const Fd file = create_file(root, incoming);
    for (std::uint64_t left = item.size; left > 0;) {
        const std::string_view bytes = source.some(left);
        check(write_all(file.get(), bytes), "unpacking the stored work");
        left -= bytes.size();
    }
    set_mode_and_time(file.get(), item.permissions | S_IRUSR, item.modified);
}

void place(Layer& layer, const std::string& path, const Item& item) {
    const int root = layer.root.get();
    const Item* parent = layer.find(std::string(parent_of(path)));
    if (!is_plain_path(path)) damaged();
    if (path.contains('/') && (parent == nullptr || parent->has_content())) return;
    const Item* earlier = layer.find(path);
    if (earlier != nullptr && !(earlier->is_folder() && item.is_folder())) {
        remove_tree(root, path);
        erase_inside(layer.items, path);
    }
    layer.items[path] = item;
    if (item.kind == Item::Kind::gone) layer.items.erase(path);
    if (item.is_folder()) make_folders(root, path);
    if (!item.has_content()) return;
    const std::string name(last_name(path));
    check(::renameat(root, incoming, make_folders(root, parent_of(path)).get(), name.c_str()) == 0,
          "unpacking the stored work");
}

Layer unpack(const Generation& journal, const std::string& scratch) {
    Layer layer{.root = make_folder(scratch), .path = scratch, .in_memory = true};
    for (Source source(journal.file.get(), journal.pieces); !source.at_end();) {
        const std::vector<std::uint64_t> head = source.numbers();
        if (head.size() != 6 || head[0] > std::to_underlying(Item::Kind::gone)) damaged();
        const Item item{.kind = static_cast<Item::Kind>(head[0]),
                        .permissions = static_cast<mode_t>(head[1] & 0777),
                        .size = head[5],
                        .modified = static_cast<std::int64_t>(head[2]),
                        .changed = static_cast<std::int64_t>(head[3])};
        const std::string path = source.bytes(head[4]);
        receive(source, item, layer.root.get());
        if (source.bytes(1)[0] == member_whole) place(layer, path, item);
    }
    for (const Extent& list : journal.path_lists) {
        std::string text;
        for (Source source(journal.file.get(), {list}); !source.at_end();) text += source.some(max_piece);
        for (const Record& record : parse_records(text).value_or(std::vector<Record>()))
            layer.judged.insert(record.back());
    }
    return layer;
}

}  // namespace

std::string member_head(const std::string& path, const Item& item) {
    const auto from_1970 = [](std::int64_t time) { return std::to_string(std::max<std::int64_t>(time, 0)); };
    return std::to_string(std::to_underlying(item.kind)) + ' ' + std::to_string(item.permissions) + ' ' +
           from_1970(item.modified) + ' ' + from_1970(item.changed) + ' ' + std::to_string(path.size()) +
           ' ' + std::to_string(item.has_content() ? item.size : 0) + '\n' + path;
}

Layer open_layer(const std::string& store, Part part, const std::string& scratch) {
    Layer layer{.root = open_folder(store), .path = store};
    Fd first = open_beneath(layer.root.get(), journal_name(part, 0), O_RDONLY);
    if (!first) {
        check(errno == ENOENT, "the stored work");
        if (part == Part::changes) layer.items = read_work_items(layer.root.get());
        if (part == Part::home) read_items(layer.root.get(), store::home, layer.items);
        return layer;
    }
    const Generation even = read_generation(std::move(first));
    const Generation odd = read_generation(open_beneath(layer.root.get(), journal_name(part, 1), O_RDONLY));
    return unpack(even.number > odd.number ? even : odd, scratch);
}

Layer open_home_archive(int file, const std::string& scratch) {
    constexpr std::string_view kind = "cordon-home 1 ";
    off_t at = 0;
    const std::string first = line_at(file, at).value_or("");
    if (!first.starts_with(kind)) damaged();
    Layer layer{.root = make_folder(scratch), .path = scratch};
    place(layer, store::home, {.kind = Item::Kind::folder, .permissions = 0755});
    for (Source source(file, {{at, to_number<std::size_t>(first.substr(kind.size()))}}); !source.at_end();) {
        const std::vector<std::uint64_t> head = source.numbers();
        if (head.size() != 4) damaged();
        struct stat about{};
        about.st_mode = static_cast<mode_t>(head[0]) | S_IRUSR;
        Item item = describe(about);
        item.modified = static_cast<std::int64_t>(head[1]);
        item.size = head[3];
        const std::string path = join_path(store::home, source.bytes(head[2]));
        receive(source, item, layer.root.get());
        place(layer, path, item);
    }
    return layer;
}

}  // namespace cordon::workspace
