// Twelve rules of the kinds that operators write. The benchmark's calls pass them all.
@id("tools") permit(principal, action in [Action::"Echo", Action::"Big", Action::"Docs"], resource);
@id("model") @shared permit(principal, action, resource == Resource::"main");
@id("outlets") permit(principal, action, resource) when { [Resource::"result", Resource::"stderr", Resource::"workspace"].contains(resource) };
forbid(principal, action, resource) when { context has arguments.amount && context.arguments.amount > 1000 };
forbid(principal, action, resource) when { context has arguments.path && !(context.arguments.path like "/srv/*") };
forbid(principal, action, resource) when { context has arguments.path && context.arguments.path like "*..*" };
forbid(principal, action, resource) when { context has arguments.text && context.arguments.text like "*DROP TABLE*" };
forbid(principal, action, resource) when { context has arguments.host && ip(context.arguments.host).isLoopback() };
forbid(principal, action, resource)
when { context has baa_covered && !context.baa_covered && context.session_max_sensitivity == "hipaa_phi" };
forbid(principal, action, resource == Resource::"mail.send")
when { context has session_max_sensitivity && context.session_max_sensitivity == "mnpi" };
forbid(principal, action, resource) when { context has egress && context.sensitivity_level > 2 };
forbid(principal, action, resource) when { context has egress && context.response_size_bytes > 200000000 };
