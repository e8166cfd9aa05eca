#include "inspector/tools/init/import.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "inspector/config/config.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/shell_word.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/tools/edit.hpp"
#include "inspector/tools/init/launchers.hpp"
#include "inspector/tools/init/needs.hpp"
#include "inspector/tools/init/secrets.hpp"
#include "inspector/tools/json_file.hpp"
#include "inspector/tools/login/need.hpp"

namespace cordon::inspector {
namespace {

using Strings = std::vector<std::string>;
using Assignment = std::pair<std::string, std::string>;

constexpr std::pair<std::string_view, std::string_view> default_ports[]{
    {"https", "443"},  {"http", "80"},    {"postgres", "5432"}, {"postgresql", "5432"},
    {"mysql", "3306"}, {"redis", "6379"}, {"mongodb", "27017"}};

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

// `, default = "..."` for ${X:-default}, where the default is plainly no secret; or nothing.
std::string default_key(std::string_view name, std::string_view text) {
    if (referenced(text).empty() || !text.contains(":-")) return "";
    const std::string_view fallback = text.substr(text.find(":-") + 2, text.size() - text.find(":-") - 3);
    return is_plain_setting(name, fallback) ? ", default = " + toml_string(fallback) : "";
}

// Whether the file's own lists, rather than the server's entry, switch it off.
bool is_listed_as_off(const json::Value& file, std::string_view server) {
    const auto lists = [server](const json::Value& names) {
        return std::ranges::count(names.array(), server, &json::Value::string) != 0;
    };
    const auto omits = [&](const json::Value& names) { return names.is_array() && !lists(names); };
    return lists(file["mcp"]["excluded"]) || lists(file["excludeMCPServers"]) ||
           lists(file["disabledMcpServers"]) || lists(file["disabledMcpjsonServers"]) ||
           omits(file["mcp"]["allowed"]) || omits(file["allowMCPServers"]);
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
        : job_(job), name_(std::move(name)), entry_(entry), start_(job.project), needs_(start_) {}

    void write(bool listed_as_off) {
        if (!entry_.is_object()) malformed("its entry must be an object");
        if (listed_as_off || entry_["disabled"].is_true() || json::dump(entry_["enabled"]) == "false")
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

    // The tools that its client had switched off stay off. Each client has its own names for the two lists.
    [[nodiscard]] std::string tool_list(std::string_view key, const Words& spellings) const {
        std::optional<Strings> tools;
        for (const std::string_view spelling : spellings) {
            const json::Value& given = entry_[spelling];
            if (given.is_null() || (key == "include_tools" && given.string() == "*")) continue;
            if (!given.is_array()) malformed(fmt::format("{} must be a list of tools' names", spelling));
            if (!tools) tools.emplace();
            for (const json::Value& tool : given.array()) tools->push_back(scalar(tool, spelling));
        }
        return tools ? fmt::format("{} = {}\n", key, toml_list(*tools)) : "";
    }

    void emit(std::string_view keys, std::string_view subtable, const std::string& values) {
        job_.out.toml += fmt::format("\n[servers.{}]\n{}", name_, keys);
        job_.out.toml += tool_list(
            "include_tools", {"includeTools", "enabledTools", "enabled_tools", "allowedTools", "tools"});
        job_.out.toml += tool_list("exclude_tools", {"disabledTools", "disabled_tools", "excludeTools"});
        if (!values.empty()) job_.out.toml += fmt::format("\n[servers.{}.{}]\n{}", name_, subtable, values);
    }

    // The variable through which the operator will give `value`. A new one starts with the server's name,
    // so that two servers' API_KEY, and the operator's own, stay apart.
    std::string variable_for(std::string_view value, std::string_view name, std::string_view where) {
        std::string variable = referenced(value);
        if (!variable.empty()) {
            note(fmt::format("{} is read from ${}{}", where, variable,
                             value.contains(":-") && default_key(name, value).empty()
                                 ? "; its default was not copied"
                                 : ""));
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
        bool has_key = false;
        for (const auto& [key, item] : members("headers")) {
            const std::string value = scalar(item, "headers"), folded = json::fold_case(key);
            if (proc::lists("host,accept,connection,content-length,content-type,transfer-encoding", folded) ||
                folded.starts_with("mcp-")) {
                continue;  // Cordon sets these itself.
            }
            has_key = has_key || folded == "authorization";
            const std::string scheme = value.substr(0, value.find(' ') + 1);
            const std::string prefix =
                proc::lists("bearer,basic,token", json::fold_case(scheme.substr(0, scheme.size() - 1)))
                    ? scheme
                    : "";
            const std::string where =
                "header " + toml_key(key) + (prefix.empty() ? "" : " after " + toml_string(prefix));
            headers += fmt::format("{} = {{ env = \"{}\"{}{} }}\n", toml_key(key),
                                   variable_for(value.substr(prefix.size()), key, where),
                                   prefix.empty() ? "" : ", prefix = " + toml_string(prefix),
                                   default_key(key, value.substr(prefix.size())));
        }
        const std::string oauth = has_key ? "" : oauth_key(url, !headers.empty());
        emit("url = " + toml_string(url) + '\n' + oauth, "headers", headers);
    }

    // The client that was registered beforehand, under the names that Claude Code, Gemini CLI and Cursor use.
    std::string oauth_client(const json::Value& given) {
        const auto text = [&](const char* name, const char* other) {
            const json::Value& value = given[name].is_null() ? given[other] : given[name];
            return value.is_null() ? "" : scalar(value, "oauth");
        };
        Strings keys, scopes;
        const std::string id = text("clientId", "CLIENT_ID"), secret = text("clientSecret", "CLIENT_SECRET");
        if (id.contains('$')) note("its OAuth client's id is a variable; write its value as oauth.client_id");
        if (!id.empty()) keys.push_back("client_id = " + toml_string(id));
        if (!id.empty() && !secret.empty()) {
            keys.push_back(fmt::format("client_secret = {{ env = \"{}\" }}",
                                       variable_for(secret, "CLIENT_SECRET", "the OAuth client's secret")));
        }
        for (const json::Value& scope : given["scopes"].array()) scopes.push_back(scalar(scope, "scopes"));
        for (const std::string_view scope : proc::split(given["scopes"].string(), " "))
            scopes.emplace_back(scope);
        if (!scopes.empty()) keys.push_back("scopes = " + toml_list(scopes));
        std::string redirect(given["redirectUri"].string());
        if (const auto port = given["callbackPort"].integer())
            redirect = fmt::format("http://localhost:{}/callback", *port);
        if (!redirect.empty()) keys.push_back("redirect_uri = " + toml_string(redirect));
        return fmt::format("{}", fmt::join(keys, ", "));
    }

    // Most entries say nothing of OAuth, since their clients find out by asking.
    std::string oauth_key(const std::string& url, bool has_headers) {
        const json::Value& given = entry_["oauth"].is_null() ? entry_["auth"] : entry_["oauth"];
        if (json::dump(given) == "false" || json::dump(given["enabled"]) == "false") return "";
        LoginNeed need = LoginNeed::missing;
        if (!given.is_object() && !given.is_true())
            need = has_headers ? LoginNeed::none : login_need(state_folder(""), name_, {.url = url});
        if (need == LoginNeed::unknown)
            note("it could not be asked whether it wants a login; if so, add oauth = true");
        if (need == LoginNeed::unknown || need == LoginNeed::none) return "";
        const std::string client = oauth_client(given);
        if (need == LoginNeed::missing) {
            job_.out.commands.push_back(
                fmt::format("cordon login {} {}", shell_word((job_.folder / "cordon.toml").string()), name_));
        }
        return client.empty() ? "oauth = true\n" : fmt::format("oauth = {{ {} }}\n", client);
    }

    // The folders that clients expand, and that are no secret.
    [[nodiscard]] std::string expand_folders(std::string word) const {
        const std::string home = environment_value("HOME");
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

    [[nodiscard]] fs::path from_start(const std::string& word) const {
        const fs::path path = (start_ / word).lexically_normal();
        return path.has_filename() ? path : path.parent_path();
    }

    void change_folder(const std::string& folder) {
        if (folder.empty()) return;
        start_ = from_start(expand_folders(folder));
        needs_ = Needs(start_);
        std::error_code absent;
        if (!fs::is_directory(start_, absent))
            return note("the folder that it starts in is not on this host; set `workdir`");
        workdir_ = start_;
    }

    // The file or folder that a word names, from where the client would start the server; or nothing.
    [[nodiscard]] fs::path existing(const std::string& word) const {
        if (word.find_first_of("/.") == word.npos) return {};
        std::error_code absent;
        const fs::path path = from_start(word);
        return fs::is_directory(path, absent) || fs::is_regular_file(path, absent) ? path : fs::path();
    }

    // npx and uvx would download code at every start, which takes the network and cannot be pinned. So the
    // operator installs the package once, and the whole of it is pinned. False if it is not in a registry.
    bool install_package(const Launched& launched) {
        const std::string& named = launched.words[0];
        std::string package = launched.package.empty() ? named : launched.package;
        if ((package + named).find_first_of(":$") != std::string::npos) return false;
        const std::string home = "./servers/" + name_;
        const std::string place = shell_word((job_.folder / "servers" / name_).string());
        if (launched.by == Launched::By::npx) {
            job_.out.commands.push_back(
                fmt::format("npm install --prefix {} {}", place, shell_word(package)));
            name_npx();
            command_.insert(command_.end(), {"--offline", named.substr(0, named.find('@', 1))});
            workdir_ = home;
        } else {
            if (package.ends_with("@latest")) package.resize(package.rfind('@'));
            if (package.contains('@')) package.replace(package.find('@'), 1, "==");
            job_.out.commands.push_back(fmt::format("/usr/bin/python3 -m venv {0} && {0}/bin/pip install {1}",
                                                    place, shell_word(package)));
            // A command's path starts at its workdir.
            const fs::path venv =
                workdir_.empty() ? fs::path(home) : fs::absolute(job_.folder / "servers" / name_);
            command_ = {venv / "bin" / named.substr(0, named.find_first_of("@=<>["))};
        }
        note("it runs from a copy that you install once, since a sandbox downloads nothing");
        job_.out.folders.push_back("servers/" + name_);
        measure_ = home;
        return true;
    }

    void name_npx() {
        const fs::path npx = find_program("npx", search_path());
        if (npx.empty()) note("there is no npx on this host; install Node");
        if (npx.empty() || is_system_path(npx)) {
            command_ = {"npx"};
        } else {
            use_program(npx);
        }
    }

    [[nodiscard]] std::string_view own_path() const {
        const auto found = std::ranges::find(variables_, "PATH", &Assignment::first);
        return found != variables_.end() ? std::string_view(found->second) : "";
    }

    // What a client would search, after the folders that a sandbox has.
    [[nodiscard]] std::string search_path() const {
        const std::string_view own = own_path();
        return fmt::format("{}{}{}:{}", own, own.empty() ? "" : ":", default_path, environment_value("PATH"));
    }

    void use_program(const fs::path& program) {
        command_ = {program};
        needs_.add_program(program);
        // Its scripts find their interpreter and their helpers as they would in an activated environment.
        if (!is_system_path(program)) installation_ = installation_of(program);
    }

    void name_program(const std::string& word) {
        const fs::path program = word.contains('/') ? existing(word) : find_program(word, search_path());
        if (!program.empty()) return use_program(program);
        note("its program is not on this host; install it, or correct `command`");
        command_ = {word};
    }

    void enter_uv_project(Launched& launched) {
        const fs::path project = from_start(launched.project);
        const fs::path venv = project / ".venv";
        std::error_code absent;
        if (!fs::exists(venv, absent)) {
            note("its project has no .venv yet; make one, then import again");
            job_.out.commands.push_back("uv sync --directory " + shell_word(project.string()));
        }
        Strings& words = launched.words;
        if (words[0] == "-m" || words[0].ends_with(".py")) words.insert(words.begin(), "python");
        use_program(venv / "bin" / words[0]);
    }

    bool enter_conda_environment(const Launched& launched, const std::string& launcher) {
        fs::path environment = existing(launched.project);
        if (launched.project.empty()) {
            const fs::path tool =
                launcher.contains('/') ? existing(launcher) : find_program(launcher, search_path());
            environment =
                find_conda_environment(launched.environment.empty() ? "base" : launched.environment, tool);
        }
        if (environment.empty()) return false;
        const fs::path program = existing(environment / "bin" / launched.words[0]);
        name_program(program.empty() ? launched.words[0] : program.string());
        installation_ = environment;
        needs_.add(environment);
        return true;
    }

    // Sets the program. Gives why the server must be left out, or nothing.
    std::string_view choose_program(Launched& launched, const std::string& launcher) {
        constexpr std::string_view by_hand =
            "install its package yourself, and add it with the program's path";
        switch (launched.by) {
            case Launched::By::container:
                return "a sandbox cannot start containers; add its own program, or its url";
            case Launched::By::npx:
            case Launched::By::uvx: return install_package(launched) ? "" : by_hand;
            case Launched::By::conda_run:
                return enter_conda_environment(launched, launcher)
                           ? ""
                           : "its conda environment is not on this host";
            case Launched::By::uv_run: enter_uv_project(launched); return "";
            case Launched::By::nothing: name_program(launched.words[0]); return "";
        }
        return by_hand;
    }

    // The host that a URL names, as `network` takes it. It is only suggested: the operator opens a way out.
    void suggest_destination(std::string_view text) {
        const std::size_t scheme_end = text.find("://");
        if (scheme_end == std::string_view::npos) return;
        const auto scheme = proc::split(text.substr(0, scheme_end), "=+");
        std::string_view host = text.substr(scheme_end + 3);
        // A password may hold any of the characters that end a host.
        if (host.contains('@')) host.remove_prefix(host.rfind('@') + 1);
        host = host.substr(0, host.find_first_of("/?#"));
        const bool plain = std::ranges::all_of(
            host, [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-' || c == ':'; });
        if (host.empty() || !plain || holds_a_token(host)) return;
        std::string destination(host);
        for (const auto& [name, port] : default_ports) {
            if (!destination.contains(':') && std::ranges::count(scheme, name) != 0)
                destination.append(":").append(port);
        }
        if (destination.contains(':') && std::ranges::count(destinations_, destination) == 0)
            destinations_.push_back(destination);
    }

    void add_argument(const Strings& words, std::size_t at) {
        const std::string& word = words[at];
        const fs::path path = existing(word);
        const std::size_t cut = word.starts_with("--") && word.contains('=') ? word.find('=') + 1 : 0;
        const std::string flag = word.substr(0, cut), value = word.substr(cut);
        const std::string option = cut > 0 ? word.substr(0, cut - 1) : words[at - 1];
        const bool is_value =
            cut > 0 || (!word.starts_with("--") && (!is_script_name(word) || names_a_secret(option)));
        if (path.empty() && ((is_value && introduces_secret(option, value)) || may_hold_secret(value) ||
                             embeds_secret(word))) {
            const std::string variable =
                variable_for(value, fmt::format("ARG{}", at), fmt::format("argument {}", at));
            if (!env_.starts_with(variable + " =") && !env_.contains('\n' + variable + " ="))
                env_ += fmt::format("{0} = {{ env = \"{0}\"{1} }}\n", variable, default_key("", value));
            hidden_[command_.size()] =
                fmt::format("{}\"${}\"", flag.empty() ? "" : shell_word(flag), variable);
        }
        command_.push_back(path.empty() ? word : path.string());
        suggest_destination(word);
        if (hidden_.contains(command_.size() - 1)) return;
        if (words[at - 1] == "-m" && measure_.empty()) return measure_module(word);
        if (words[at - 1].ends_with('c') && words[at - 1].starts_with('-') && words[0].ends_with("sh"))
            return needs_.add_shell_text(word, start_);
        if (measure_.empty() && !word.starts_with('-') && is_script_name(word)) {
            measure_ = command_.back();
            if (path.empty()) return note("its script is not on this host; correct `command` and `measure`");
            return needs_.add_script(path);
        }
        if (path != "/") needs_.add(path);
    }

    // `python -m NAME` looks in the starting folder, then along PYTHONPATH, then in its environment.
    void measure_module(const std::string& module) {
        fs::path found = needs_.add_module(module);
        for (const fs::path& folder : python_path_) {
            if (found.empty()) found = find_module(folder, module);
        }
        measure_ = found.empty() ? installation_ : found;
    }

    // Copies the entries that are on this host. False if none is.
    bool write_python_path(const std::string& value) {
        const std::string expanded = expand_folders(value);
        const auto entries = proc::split(expanded, ":");
        std::string kept;
        for (const std::string_view entry : entries) {
            const fs::path path = existing(from_start(expand_folders(std::string(entry))));
            if (path.empty()) continue;
            python_path_.push_back(path);
            needs_.add(path);
            kept += (kept.empty() ? "" : ":") + path.string();
        }
        if (kept.empty()) return false;
        if (python_path_.size() < entries.size())
            note("PYTHONPATH was copied without the entries that are not on this host");
        env_ += fmt::format("PYTHONPATH = {}\n", toml_string(kept));
        return true;
    }

    void write_environment() {
        for (const auto& [key, value] : variables_) {
            suggest_destination(value);
            if (key == "PYTHONPATH" && write_python_path(value)) continue;
            if (is_plain_setting(key, value)) {
                env_ += fmt::format("{} = {}\n", toml_key(key), toml_string(value));
            } else {
                const std::string variable = variable_for(value, key, "env " + toml_key(key));
                env_ += fmt::format("{} = {{ env = \"{}\"{} }}\n", toml_key(key), variable,
                                    default_key(key, value));
            }
        }
        if (!installation_.empty() && own_path().empty())
            env_ += fmt::format("PATH = {}\n",
                                toml_string((installation_ / "bin").string() + ':' + default_path));
        if (!entry_["envFile"].is_null())
            note("envFile was not read; name each variable that it needs under env");
    }

    void unset(std::string_view name) {
        std::erase_if(variables_, [name](const Assignment& each) { return each.first == name; });
    }

    // Takes `env NAME=VALUE...` off the front of a command, and sets what it would have set. False if it has
    // an option that is not understood, or no program.
    bool unwrap_env(Strings& words) {
        std::size_t at = 1;
        for (; at + 1 < words.size() && words[at].starts_with('-'); ++at) {
            if (proc::lists("-,-i,--ignore-environment", words[at])) {
                variables_.clear();
            } else if (proc::lists("-u,--unset", words[at])) {
                unset(words[++at]);
            } else if (proc::lists("-C,--chdir", words[at])) {
                change_folder(words[++at]);
            } else if (words[at] != "--") {
                return false;
            }
        }
        for (; at < words.size() && words[at].contains('='); ++at) {
            const std::string name = words[at].substr(0, words[at].find('='));
            unset(name);
            variables_.emplace_back(name, words[at].substr(name.size() + 1));
        }
        words.erase(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(at));
        return !words.empty() && !words[0].starts_with('-');
    }

    void write_local() {
        change_folder(std::string(entry_["cwd"].string()));
        Strings typed = command_words();
        for (const auto& [key, item] : members("env")) variables_.emplace_back(key, scalar(item, "env"));
        while (proc::lists("env,/usr/bin/env,/bin/env", typed[0])) {
            if (!unwrap_env(typed))
                return leave_out("its `env` command is not understood; add it with the program's path");
        }
        if (typed[0].contains('$'))
            return leave_out("its command is a variable; add it with the program's path");
        std::optional<Launched> launched = see_through_launcher(typed);
        if (!launched) return leave_out("install its package yourself, and add it with the program's path");
        change_folder(launched->directory);
        if (const std::string_view why = choose_program(*launched, typed[0]); !why.empty())
            return leave_out(why);

        write_environment();
        for (std::size_t at = 1; at < launched->words.size(); ++at) add_argument(launched->words, at);
        // An environment's entry point is a few lines that import the rest.
        const bool entry_point = !installation_.empty() && is_within(command_[0], installation_);
        if (measure_.empty() && entry_point) measure_ = installation_;
        if (workdir_.empty() && needs_.uses_start()) workdir_ = start_;
        if (!hidden_.empty()) start_through_shell();
        emit(local_keys(), "env", env_);
    }

    [[nodiscard]] std::string local_keys() const {
        std::string keys = fmt::format("command = {}\n", toml_list(command_));
        if (!workdir_.empty()) keys += fmt::format("workdir = {}\n", toml_string(workdir_));
        if (!measure_.empty()) keys += fmt::format("measure = {}\n", toml_string(measure_));
        Strings read;
        for (const fs::path& path : needs_.paths()) {
            if (path != measure_) read.push_back(path);
        }
        keys += fmt::format("read = {}  # EDIT: add the files that it reads outside /usr\n", toml_list(read));
        keys += "write = []  # EDIT: the paths that it may change\n";
        const Strings example = destinations_.empty() ? Strings{"host:port"} : destinations_;
        return keys + fmt::format("network = false  # EDIT: {} lets it call that service and no other\n",
                                  toml_list(example));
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
    fs::path start_;  // Where its client would start it.
    Needs needs_;
    fs::path installation_;
    std::vector<Assignment> variables_;  // As its client would set them.
    std::vector<fs::path> python_path_;
    Strings command_, destinations_;
    std::map<std::size_t, std::string> hidden_;  // Shell text in place of some of `command_`.
    std::string workdir_, measure_, env_;
};

}  // namespace

Imported import_mcp(const std::string& path, const fs::path& folder, std::vector<std::string> taken) {
    fs::path project = fs::absolute(path).lexically_normal().parent_path();
    // Editors keep the file in a hidden folder of the project.
    if (proc::lists(".vscode,.cursor,.gemini", project.filename().string())) project = project.parent_path();
    return import_listed(read_json_file(path), path, project, folder, std::move(taken));
}

Imported import_listed(const json::Value& file, const std::string& path, const fs::path& project,
                       const fs::path& folder, std::vector<std::string> taken) {
    ImportJob job{.path = path, .project = project, .folder = folder};
    const json::Value& servers = file["mcpServers"].is_object() ? file["mcpServers"]
                                 : file["servers"].is_object()  ? file["servers"]
                                                                : file["mcp"]["servers"];
    if (servers.object().empty())
        reject("{}: it lists no server; it needs {{\"mcpServers\": {{\"NAME\": {{\"command\": ...}}}}}}",
               path);
    if (servers.object().size() + taken.size() > max_servers)
        reject("{}: a configuration has at most {} servers; remove some", path, max_servers);
    for (const auto& [name, entry] : servers.object())
        ServerImport(job, fresh_name(name, taken), entry).write(is_listed_as_off(file, name));
    job.out.toml =
        "\n# Imported servers. None can be called until `cordon pin --add-tools` lists its tools.\n" +
        job.out.toml;
    return std::move(job.out);
}

}  // namespace cordon::inspector
