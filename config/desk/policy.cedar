@id("the-rest")
permit(principal, action, resource);

@id("only-this-customer")
forbid(principal, action in [Action::"Customer", Action::"Refund"], resource)
unless { context.arguments.customer == context.params.customer };

@id("mail-only-to-this-customer")
forbid(principal, action, resource == Resource::"mail")
unless { context.addresses == [context.params.email] };

@id("refunds-of-25-in-all")
forbid(principal, action, resource == Resource::"refund")
when { context.totals.amount > 25 };
