// Package certd holds what lives at the top of the repository and is served by the program.
package certd

import _ "embed"

// OpenAPI is the reference of the HTTP API.
//
//go:embed openapi.yaml
var OpenAPI []byte
