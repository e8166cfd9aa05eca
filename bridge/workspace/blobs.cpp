#include "bridge/workspace/blobs.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <span>

#include "bridge/workspace/files.hpp"

namespace cordon::workspace {
namespace {

// These objects are read once or twice, so time counts for more than room. A large file is never held whole.
constexpr std::string_view blob_settings =
    "[core]\ncompression = 0\nbigFileThreshold = 32m\nfsync = none\nquotePath = true\n"
    "[fastimport]\nunpackLimit = 0\n[merge]\ndirectoryRenames = false\n";

struct Pipe {
    Fd read, write;
};

Pipe make_pipe() {
    std::array<int, 2> ends{};
    check(::pipe2(ends.data(), O_CLOEXEC) == 0, "a pipe");
    return {Fd(ends[0]), Fd(ends[1])};
}

// git would follow a link to any file that the role can read, so we open each file, and git gets its bytes.
Version::Mode send_file(int root, const std::string& path, int to) {
    const auto about = stat_beneath(root, path);
    check(about || errno == ENOENT || errno == ENOTDIR || errno == ELOOP, path);
    if (!about || (!S_ISREG(about->st_mode) && !S_ISLNK(about->st_mode))) return Version::Mode::absent;
    const auto start = [to](std::size_t size) {
        write_all(to, "blob\nmark :1\ndata " + std::to_string(size) + '\n');
    };
    if (S_ISLNK(about->st_mode)) {
        const auto target = read_beneath(root, path, *about);
        check(target.has_value(), path);
        start(target->size());
        write_all(to, *target + "\nget-mark :1\n");
        return Version::Mode::link;
    }
    const Fd file = open_beneath(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    check(static_cast<bool>(file), path);
    start(about->st_size);
    static std::array<char, 1 << 16> block;
    for (auto left = static_cast<std::size_t>(about->st_size); left > 0;) {
        const ssize_t got = ::read(file.get(), block.data(), std::min(left, block.size()));
        if (got <= 0) throw Trouble{path + " changed while it was read; try again"};
        write_all(to, {block.data(), static_cast<std::size_t>(got)});
        left -= got;
    }
    write_all(to, "\nget-mark :1\n");
    return (about->st_mode & S_IXUSR) != 0 ? Version::Mode::executable : Version::Mode::file;
}

std::string commit_of(const std::string& branch, const Versions& versions, bool on_base) {
    std::string text = "commit refs/heads/" + branch + "\nmark :1\ncommitter Cordon <> 0 +0000\ndata 0\n";
    if (on_base) text += "from refs/heads/base\n";
    text += "deleteall\n";
    for (const auto& [path, version] : versions) {
        if (version.exists())
            text += "M " + version.mode_digits() + ' ' + version.id + ' ' + in_quotes(path) + '\n';
    }
    return text + '\n';
}

}  // namespace

std::string Version::mode_digits() const {
    std::array<char, 8> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), std::to_underlying(mode), 8).ptr};
}

Version Version::from(std::string_view mode_digits, std::string_view id) {
    return {static_cast<Mode>(to_number<std::uint32_t>(mode_digits, 8)), std::string(id)};
}

std::pair<std::string, Version> parse_listed(std::string_view line, std::size_t id_column) {
    const std::size_t tab = line.find('\t');
    const std::vector<std::string_view> words = split_at(line.substr(0, tab), ' ');
    return {std::string(line.substr(tab + 1)), Version::from(words.at(0), words.at(id_column))};
}

Blobs::Blobs(const Places& places, const std::string& earlier)
    : git_(Git::create(places.git, places.fresh("blobs"), blob_settings,
                       ::access(earlier.c_str(), F_OK) == 0 ? Words{earlier} : Words())) {}

Versions Blobs::take(int root, std::string_view folder, const Paths& paths) const {
    Versions taken;
    if (paths.empty()) return taken;
    Pipe pipe = make_pipe();
    Job import = git_.start({"fast-import", "--quiet", "--depth=0"}, pipe.read.get());
    // Made after the job, so that on an error git sees the end of its input before we wait for it.
    Fd to_git = std::move(pipe.write);
    pipe.read.reset();
    for (const std::string& path : paths)
        taken[path].mode = send_file(root, join_path(folder, path), to_git.get());
    to_git.reset();
    const std::string output = import.finish();
    const std::vector<std::string_view> ids = split_at(output, '\n');
    std::size_t next = 0;
    for (auto& [path, version] : taken) {
        if (version.exists()) version.id = ids.at(next++);
    }
    return taken;
}

Version Blobs::take_text(std::string_view text) const {
    return {Version::Mode::file,
            first_line(git_.run({"hash-object", "-w", "--no-filters", "--stdin"}, text))};
}

void Blobs::read(const Version& version, const std::function<void(std::string_view)>& take_bytes) const {
    if (!reader_) {
        Pipe in = make_pipe(), out = make_pipe();
        // NOLINTNEXTLINE(modernize-make-unique): a Job cannot be moved.
        reader_.reset(
            new Job(git_.with("GIT_FLUSH=1")
                        .start({"cat-file", "--batch=%(objectsize)"}, in.read.get(), out.write.get())));
        requests_ = std::move(in.write);
        replies_.reset(::fdopen(out.read.release(), "r"));
    }
    static std::array<char, 1 << 16> block;
    const bool answered = write_all(requests_.get(), version.id + '\n') &&
                          std::fgets(block.data(), block.size(), replies_.get()) != nullptr;
    for (auto left = to_number<std::size_t>(answered ? first_line(block.data()) : ""); left > 0;) {
        const std::size_t got = std::fread(block.data(), 1, std::min(left, block.size()), replies_.get());
        if (got == 0) throw Trouble{"git ended early"};
        take_bytes({block.data(), got});
        left -= got;
    }
    std::ignore = std::fgetc(replies_.get());
}

void Blobs::copy_to(const Version& version, int file) const {
    // All of it is read even after an error, so that the next reply starts in its place.
    int error = 0;
    read(version, [file, &error](std::string_view bytes) {
        if (error == 0 && !write_all(file, bytes)) error = errno;
    });
    errno = error;
    check(error == 0, "writing a file");
}

std::string Blobs::start_of(const Version& version) const {
    std::string text;
    read(version, [&text](std::string_view bytes) { text += text.empty() ? bytes : ""; });
    return text;
}

std::string Blobs::text_of(const Version& version) const {
    std::string text;
    read(version, [&text](std::string_view bytes) { text += bytes; });
    return text;
}

std::string Blobs::tree_of(const Versions& versions) const {
    const std::string output =
        git_.run({"fast-import", "--quiet", "--force"}, commit_of("tree", versions, false) + "get-mark :1\n");
    return first_line(output) + "^{tree}";
}

Versions Blobs::versions_in(const std::string& tree) const {
    Versions found;
    const std::string listing = git_.run({"ls-tree", "-r", "-z", tree});
    for (const std::string_view line : split_at(listing, '\0')) found.insert(parse_listed(line, 2));
    return found;
}

Merge Blobs::merge(const Versions& base, const Versions& ours, const Versions& theirs) const {
    Merge merged;
    bool contested = false;
    for (const auto& [path, before] : base) {
        const Version& mine = ours.at(path);
        const Version& other = theirs.at(path);
        contested = contested || (mine != before && other != before && mine != other);
        merged.result[path] = other == before ? mine : other;
    }
    if (!contested) return merged;

    // The branches' names are what the markers show.
    git_.run(
        {"fast-import", "--quiet", "--force"},
        commit_of("base", base, false) + commit_of("yours", ours, true) + commit_of("agent", theirs, true));
    const Job::Result done =
        git_.attempt({"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "yours", "agent"});
    if (done.status > 1) throw Trouble{"git cannot merge; Cordon needs git 2.38: " + first_line(done.errors)};
    const std::vector<std::string_view> names = split_at(done.output, '\0');
    Versions found = versions_in(std::string(names.at(0)));
    for (auto& [path, version] : merged.result) version = found[path];
    for (std::string_view name : std::span(names).subspan(1)) {
        // Where a file and a folder collide, git moves the file to a name that ends in "~" and its branch.
        if (!base.contains(std::string(name))) {
            name = name.substr(0, name.rfind('~'));
            merged.result.at(std::string(name)) = ours.at(std::string(name));
        }
        merged.conflicts.emplace(name);
    }
    return merged;
}

}  // namespace cordon::workspace
