const spec = await (await fetch("openapi.json")).json();

// "Try it out" must call the address that this page came from, path prefix included.
spec.servers = [{ url: new URL(".", location.href).href.replace(/\/$/, "") }];

// Swagger UI would fill each optional JSON parameter with an invented value, and send it.
const operations = Object.values(spec.paths).flatMap(Object.values);
for (const parameter of operations.flatMap((operation) => operation.parameters ?? [])) {
  if (!parameter.content) continue;
  delete parameter.content;
  parameter.schema = { type: "string", format: "json" };
}

window.SwaggerUIBundle({ spec, dom_id: "#viewer", validatorUrl: null, deepLinking: true });
