#include "bridge/workspace/layer.hpp"

#include <fcntl.h>
#include <sys/xattr.h>

#include <vector>

namespace cordon::workspace {
namespace {

constexpr const char* opaque = "user.overlay.opaque";
// Holes take no room in the layer, but they would in a checkpoint or a patch.
constexpr std::int64_t max_holes = 1 << 30;

bool is_opaque(const Fd& folder) {
    char value = 0;
    return ::fgetxattr(folder.get(), opaque, &value, 1) == 1 && value == 'y';
}

void read_folder(int root, const std::string& path, Item item, Items& items) {
    const Fd folder = open_beneath(root, path, O_RDONLY | O_DIRECTORY);
    const auto listing = folder ? list_beneath(folder.get(), "") : std::nullopt;
    if (!listing && errno != EACCES) return;  // The agent has removed it meanwhile.
    if (listing && is_opaque(folder)) item.kind = Item::Kind::new_folder;
    if (!listing) item.kind = Item::Kind::unreadable;
    items[path] = item;
    if (!listing) return;
    // git writes an object before the ref that names it. Read in the other order, no ref lacks its objects.
    for (const auto& [name, entry] : *listing) {
        if (name != "objects") read_items(root, join_path(path, name), items);
    }
    if (listing->contains("objects")) read_items(root, join_path(path, "objects"), items);
}

}  // namespace

std::string_view Item::fault() const {
    if (kind == Kind::unreadable) return "it cannot be read";
    if (kind == Kind::too_deep) return "it is nested too deeply";
    return kind == Kind::too_sparse ? "it has over 1 GiB of holes" : "";
}

const Item* Layer::find(const std::string& name) const {
    const auto found = items.find(name);
    return found == items.end() ? nullptr : &found->second;
}

Item describe(const struct stat& about) {
    // A FIFO or a socket is no work to keep, but it does take the place of what was there.
    Item item{.kind = Item::Kind::removed};
    if (!S_ISREG(about.st_mode) && !S_ISLNK(about.st_mode) && !S_ISDIR(about.st_mode)) return item;
    item.permissions = about.st_mode & 0777;
    item.modified = nanoseconds(about.st_mtim);
    item.kind = Item::Kind::folder;
    if (S_ISDIR(about.st_mode)) return item;
    item.kind = S_ISLNK(about.st_mode) ? Item::Kind::link : Item::Kind::file;
    item.size = about.st_size;
    item.inode = about.st_ino;
    item.changed = nanoseconds(about.st_ctim);
    if ((about.st_mode & S_IRUSR) == 0) item.kind = Item::Kind::unreadable;
    if (about.st_size - about.st_blocks * 512 > max_holes) item.kind = Item::Kind::too_sparse;
    return item;
}

void read_items(int root, const std::string& folder, Items& items) {
    if (!is_plain_path(folder)) {
        items[std::string(parent_of(folder))].kind = Item::Kind::too_deep;
        return;
    }
    const auto about = stat_beneath(root, folder);
    if (!about && errno == EACCES) items[folder].kind = Item::Kind::unreadable;
    if (!about) return;
    if (S_ISDIR(about->st_mode)) return read_folder(root, folder, describe(*about), items);
    items[folder] = describe(*about);
}

Items read_work_items(int root) {
    Items items;
    read_items(root, store::project, items);
    read_items(root, store::repository, items);
    return items;
}

void mark_as_new(int folder) {
    check(::fsetxattr(folder, opaque, "y", 1, 0) == 0, "marking a folder");
}

void erase_inside(Items& items, const std::string& folder) {
    items.erase(items.lower_bound(folder + '/'), items.lower_bound(folder + static_cast<char>('/' + 1)));
}

std::uint64_t checksum_of(int root, const std::string& path) {
    const Fd file = open_beneath(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    static std::vector<char> block(1 << 18);
    std::uint64_t sum = 0;
    for (ssize_t got = 0; file && (got = ::read(file.get(), block.data(), block.size())) > 0;)
        sum = sum * 31 + std::hash<std::string_view>()({block.data(), static_cast<std::size_t>(got)});
    return sum;
}

}  // namespace cordon::workspace
