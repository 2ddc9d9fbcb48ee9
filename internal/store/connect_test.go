package store_test

import (
	"net/http"
	"testing"

	"certd/internal/node"
	"certd/internal/nodetest"
)

func TestTheURLCannotChooseAModeThatFails(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"exec", "simple_protocol"} {
		s := nodetest.Start(t, func(c *node.Config) { c.Store.URL += "&default_query_exec_mode=" + mode })
		s.Post("/v1/cers", `{"model":"m","input":"a","output":"b"}`).Want(http.StatusCreated)
	}
}
