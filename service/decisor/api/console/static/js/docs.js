const spec = await (await fetch("openapi.json")).json();
// "Try it out" must call the address that this page came from, path prefix included.
spec.servers = [{ url: new URL(".", location.href).href.replace(/\/$/, "") }];
window.SwaggerUIBundle({ spec, dom_id: "#viewer", validatorUrl: null, deepLinking: true });
