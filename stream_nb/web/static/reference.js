// The validator is a service on another site.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null });
