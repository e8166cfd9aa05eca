#include "inspector/tools/init/import.hpp"

#include "inspector/admit/host.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/init/secrets.hpp"
#include "inspector/tools/json_file.hpp"

namespace cordon::inspector {
namespace {

using Strings = std::vector<std::string>;

std::string variable_name(std::string_view text) {
    std::string name(text);
    for (char& c : name)
        c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? static_cast<char>(std::toupper(c)) : '_';
    return name.empty() || std::isdigit(name[0]) != 0 ? '_' + name : name;
}

// The variable that the whole text refers to, as ${X}, ${env:X}, ${X:-default} or ${input:x}; or nothing.
std::string referenced(std::string_view text) {
    if (!text.starts_with("${") || text.find('}') != text.size() - 1) return "";
    text = text.substr(2, std::min(text.find(":-"), text.size() - 1) - 2);
    if (text.starts_with("input:")) return variable_name(text.substr(6));
    if (text.starts_with("env:")) text.remove_prefix(4);
    return json::fold_case(variable_name(text)) == json::fold_case(text) ? std::string(text) : "";
}

std::string from_environment(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

// What one import's servers share.
struct ImportJob {
    std::string path;
    fs::path project, folder;
    Strings variables;
    Imported out;
};

// One server's table.
class ServerImport {
public:
    ServerImport(ImportJob& job, std::string name, const json::Value& entry)
        : job_(job), name_(std::move(name)), entry_(entry) {}

    void write() {
        if (!entry_.is_object()) malformed("its entry must be an object");
        if (entry_["disabled"].is_true() || json::dump(entry_["enabled"]) == "false")
            return leave_out("it is disabled");
        for (const char* key : {"httpUrl", "serverUrl", "url"}) {
            if (!entry_[key].is_null()) return write_remote(scalar(entry_[key], key));
        }
        write_local();
    }

private:
    [[noreturn]] void malformed(std::string_view problem) const {
        reject("{}: server {}: {}", job_.path, name_, problem);
    }

    [[nodiscard]] std::string scalar(const json::Value& value, std::string_view where) const {
        if (value.is_number() || value.is_bool()) return json::dump(value);
        if (!value.is_string() || value.string().contains('\0'))
            malformed(fmt::format(
                "each value of {} must be text, not null, a list or an object, and hold no NUL", where));
        return std::string(value.string());
    }

    [[nodiscard]] const json::Object& members(const char* key) const {
        if (!entry_[key].is_null() && !entry_[key].is_object())
            malformed(fmt::format("{} must be an object", key));
        return entry_[key].object();
    }

    void note(std::string_view text) { job_.out.notes.push_back(fmt::format("{}: {}", name_, text)); }

    void leave_out(std::string_view why) {
        note(fmt::format("left out: {}", why));
        job_.out.toml += fmt::format("\n# Server {} was left out: {}.\n", name_, why);
    }

    void emit(std::string_view keys, std::string_view subtable, const std::string& values) {
        job_.out.toml += fmt::format("\n[servers.{}]\n{}", name_, keys);
        if (!values.empty()) job_.out.toml += fmt::format("\n[servers.{}.{}]\n{}", name_, subtable, values);
    }

    // The variable through which the operator will give `value`. A new one starts with the server's name,
    // so that two servers' API_KEY, and the operator's own, stay apart.
    std::string variable_for(std::string_view value, std::string_view name, std::string_view where) {
        std::string variable = referenced(value);
        if (!variable.empty()) {
            note(fmt::format("{} is read from ${}{}", where, variable,
                             value.contains(":-") ? "; its default was not copied" : ""));
            return variable;
        }
        const std::string own = variable_name(name), lead = variable_name(name_) + '_';
        variable = fresh_name(own.starts_with(lead) ? own : lead + own, job_.variables);
        note(fmt::format("{} may be secret and was not copied; it is read from ${}", where, variable));
        job_.out.commands.push_back(fmt::format("export {}=...   # {} of {}", variable, where, name_));
        return variable;
    }

    void write_remote(const std::string& url) {
        if (entry_["type"].string() == "sse" || url.ends_with("/sse"))
            return leave_out("it uses the old SSE transport; add it with its Streamable HTTP url");
        if (!url.starts_with("https://") && !url.starts_with("http://") && !url.contains('$'))
            malformed("url must start with http:// or https://");
        if (may_hold_secret(url))
            return leave_out(
                "its url holds a variable or may hold a secret; add it, with any key in `headers`");
        std::string headers;
        for (const auto& [key, item] : members("headers")) {
            const std::string value = scalar(item, "headers"), folded = json::fold_case(key);
            if (proc::lists("host,accept,connection,content-length,content-type,transfer-encoding", folded) ||
                folded.starts_with("mcp-")) {
                continue;  // Cordon sets these itself.
            }
            const std::string scheme = value.substr(0, value.find(' ') + 1);
            const std::string prefix =
                proc::lists("bearer,basic,token", json::fold_case(scheme.substr(0, scheme.size() - 1)))
                    ? scheme
                    : "";
            const std::string where =
                "header " + toml_key(key) + (prefix.empty() ? "" : " after " + toml_string(prefix));
            headers += fmt::format("{} = {{ env = \"{}\"{} }}\n", toml_key(key),
                                   variable_for(value.substr(prefix.size()), key, where),
                                   prefix.empty() ? "" : ", prefix = " + toml_string(prefix));
        }
        emit("url = " + toml_string(url) + '\n', "headers", headers);
    }

    // The folders that clients expand, and that are no secret.
    [[nodiscard]] std::string expand_folders(std::string word) const {
        const std::string home = from_environment("HOME");
        for (const auto& [mark, folder] :
             {std::pair<std::string_view, std::string>{"${workspaceFolder}", job_.project},
              {"${userHome}", home},
              {"${HOME}", home},
              {"${env:HOME}", home},
              {"~/", home + '/'}}) {
            if (word.starts_with(mark) && (!home.empty() || mark == "${workspaceFolder}"))
                word.replace(0, mark.size(), folder);
        }
        return word;
    }

    [[nodiscard]] Strings command_words() const {
        if (!entry_["command"].is_string() || entry_["command"].string().empty())
            malformed("it needs \"command\" or \"url\", as text");
        if (!entry_["args"].is_null() && !entry_["args"].is_array()) malformed("args must be a list");
        Strings words{scalar(entry_["command"], "command")};
        // Some clients take the whole command line as one string.
        if (words[0].contains(' ') && existing(expand_folders(words[0])).empty()) {
            if (words[0].find_first_of("\"'") != words[0].npos)
                malformed("command holds quotes; put its arguments in \"args\"");
            const auto parts = proc::split(entry_["command"].string(), " ");
            words.assign(parts.begin(), parts.end());
        }
        for (const json::Value& argument : entry_["args"].array()) words.push_back(scalar(argument, "args"));
        if (words.size() > 2 && words[0] == "cmd" && words[1] == "/c")
            words.erase(words.begin(), words.begin() + 2);
        if (words.empty()) malformed("command is blank");
        for (std::string& word : words) word = expand_folders(word);
        return words;
    }

    // The file or folder that a word names, from where the client would start the server; or nothing.
    [[nodiscard]] fs::path existing(const std::string& word) const {
        if (word.find_first_of("/.") == word.npos) return {};
        std::error_code absent;
        const fs::path path =
            (job_.project / expand_folders(std::string(entry_["cwd"].string())) / word).lexically_normal();
        return fs::is_directory(path, absent) || fs::is_regular_file(path, absent) ? path : fs::path();
    }

    // npx and uvx would download code at every start, which takes the network and cannot be pinned. So the
    // operator installs the package once. Returns how many words name it; 0 if they are not understood.
    std::size_t install_package(const Strings& words, bool npm) {
        std::size_t at = 1;
        std::string package;
        for (; at < words.size() && words[at].starts_with('-'); ++at) {
            if (proc::lists("--from,--package", words[at]) && at + 1 < words.size()) {
                package = words[++at];
            } else if (!proc::lists("-y,--yes,-q,--quiet,--silent,--", words[at])) {
                return 0;
            }
        }
        if (at >= words.size()) return 0;
        if (package.empty()) package = words[at];
        if (package.find_first_of(":$") != package.npos || words[at].find_first_of(":$") != package.npos)
            return 0;
        const std::string program =
            words[at].substr(0, npm ? words[at].find('@', 1) : words[at].find_first_of("@=<>["));
        const std::string home = "./servers/" + name_,
                          place = shell_word((job_.folder / "servers" / name_).string());
        if (npm) {
            job_.out.commands.push_back(
                fmt::format("npm install --prefix {} {}", place, shell_word(package)));
            command_ = {"/usr/bin/env", "--chdir=" + home, "npx", "--offline", program};
            if (find_program("npx", default_path).empty())
                note(
                    "a sandbox finds no npx under /usr; install Node there, or add yours to `read` and PATH");
            measure_ = home + "/package-lock.json";
        } else {
            if (package.ends_with("@latest")) package.resize(package.rfind('@'));
            if (package.contains('@')) package.replace(package.find('@'), 1, "==");
            job_.out.commands.push_back(fmt::format("/usr/bin/python3 -m venv {0} && {0}/bin/pip install {1}",
                                                    place, shell_word(package)));
            command_ = {measure_ = home + "/bin/" + program};
        }
        note("it runs from a copy that you install once, since a sandbox downloads nothing");
        job_.out.folders.push_back("servers/" + name_);
        read_.push_back(home);
        return at + 1;
    }

    void name_program(const std::string& word) {
        fs::path program = word.contains('/') ? existing(word) : find_program(word, default_path);
        if (program.empty() && !word.contains('/')) program = find_program(word, from_environment("PATH"));
        if (program.empty()) note("its program is not on this host; install it, or correct `command`");
        command_ = {program.empty() ? word : program.string()};
        if (!program.empty() && !is_within(program, "/usr") && !is_within(program, "/bin"))
            read_.push_back(program);
    }

    void add_argument(const Strings& words, std::size_t at) {
        const std::string& word = words[at];
        const fs::path path = existing(word);
        const std::size_t cut = word.starts_with("--") && word.contains('=') ? word.find('=') + 1 : 0;
        const std::string flag = word.substr(0, cut), value = word.substr(cut);
        if (path.empty() &&
            ((introduces_secret(words[at - 1]) && !word.starts_with("--")) ||
             (cut > 0 && introduces_secret(word.substr(0, cut - 1))) || may_hold_secret(value))) {
            const std::string variable =
                variable_for(value, fmt::format("ARG{}", at), fmt::format("argument {}", at));
            if (!env_.starts_with(variable + " =") && !env_.contains('\n' + variable + " ="))
                env_ += fmt::format("{0} = {{ env = \"{0}\" }}\n", variable);
            hidden_[command_.size()] =
                fmt::format("{}\"${}\"", flag.empty() ? "" : shell_word(flag), variable);
        }
        command_.push_back(path.empty() ? word : path.string());
        const bool script =
            measure_.empty() && !hidden_.contains(command_.size() - 1) && !word.starts_with('-') &&
            proc::lists(".py,.js,.mjs,.cjs,.ts,.rb,.sh,.jar", fs::path(word).extension().string());
        if (script) measure_ = command_.back();
        if (script && path.empty()) note("its script is not on this host; correct `command` and `measure`");
        if (!script && !path.empty() && path != "/") read_.push_back(path);
    }

    void write_local() {
        const Strings words = command_words();
        const std::string launcher = fs::path(words[0]).stem();
        if (launcher == "docker" || launcher == "podman")
            return leave_out("a sandbox cannot start containers; add its own program, or its url");
        if (words[0].contains('$'))
            return leave_out("its command is a variable; add it with the program's path");
        std::size_t used = 1;
        if (launcher == "npx" || launcher == "uvx") {
            used = install_package(words, launcher == "npx");
            if (used == 0)
                return leave_out("install its package yourself, and add it with the program's path");
        } else {
            name_program(words[0]);
        }
        for (const auto& [key, item] : members("env")) {
            const std::string value = scalar(item, "env");
            env_ += fmt::format(
                "{} = {}\n", toml_key(key),
                is_plain_setting(key, value)
                    ? toml_string(value)
                    : fmt::format("{{ env = \"{}\" }}", variable_for(value, key, "env " + toml_key(key))));
        }
        for (; used < words.size(); ++used) add_argument(words, used);
        if (!entry_["envFile"].is_null())
            note("envFile was not read; name each variable that it needs under env");
        if (!entry_["cwd"].is_null()) note("cwd is not kept: a server starts in the configuration's folder");
        if (!hidden_.empty()) start_through_shell();

        emit(fmt::format("command = {}\n{}read = {}  # EDIT: add its libraries, if they are not under /usr\n"
                         "write = []  # EDIT: the paths that it may change\n"
                         "network = false  # EDIT: true if it calls a service\n",
                         toml_list(command_),
                         measure_.empty() ? "" : "measure = " + toml_string(measure_) + '\n',
                         toml_list(read_)),
             "env", env_);
    }

    // Cordon expands nothing in a command, so a shell inside the sandbox puts the values in their places.
    void start_through_shell() {
        std::string script = "exec";
        for (std::size_t i = 0; i < command_.size(); ++i)
            script += ' ' + (hidden_.contains(i) ? hidden_[i] : shell_word(command_[i]));
        if (measure_.empty()) measure_ = command_[0];
        command_ = {"/bin/sh", "-c", script};
    }

    ImportJob& job_;
    std::string name_;
    const json::Value& entry_;
    Strings command_, read_;
    std::map<std::size_t, std::string> hidden_;  // Shell text in place of some of `command_`.
    std::string measure_, env_;
};

}  // namespace

Imported import_mcp(const std::string& path, const fs::path& folder, std::vector<std::string> taken) {
    const json::Value file = read_json_file(path);
    ImportJob job{
        .path = path, .project = fs::absolute(path).lexically_normal().parent_path(), .folder = folder};
    // Editors keep the file in a hidden folder of the project.
    if (proc::lists(".vscode,.cursor,.gemini", job.project.filename().string()))
        job.project = job.project.parent_path();

    const json::Value& servers = file["mcpServers"].is_object() ? file["mcpServers"]
                                 : file["servers"].is_object()  ? file["servers"]
                                                                : file["mcp"]["servers"];
    if (servers.object().empty())
        reject("{}: it lists no server; it needs {{\"mcpServers\": {{\"NAME\": {{\"command\": ...}}}}}}",
               path);
    if (servers.object().size() + taken.size() > max_servers)
        reject("{}: a configuration has at most {} servers; remove some", path, max_servers);
    for (const auto& [name, entry] : servers.object())
        ServerImport(job, fresh_name(name, taken), entry).write();
    job.out.toml =
        "\n# Imported servers. None can be called until `cordon pin --add-tools` lists its tools.\n" +
        job.out.toml;
    return std::move(job.out);
}

}  // namespace cordon::inspector
