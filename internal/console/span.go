package console

import (
	"strconv"
	"strings"
	"time"

	"certd/internal/canon"
	"certd/internal/prose"
)

// An otelSpan is what a record keeps of the OpenTelemetry span or log event that it was made from.
type otelSpan struct{ canon.Value }

func (s snapshot) span() otelSpan { return otelSpan{s.Get("otel")} }

// took returns 0 unless both ends are known.
func (o otelSpan) took() time.Duration {
	start, _ := strconv.ParseInt(plain(o.Get("startTimeUnixNano")), 10, 64)
	end, _ := strconv.ParseInt(plain(o.Get("endTimeUnixNano")), 10, 64)
	if start <= 0 || end <= start {
		return 0
	}
	return time.Duration(end - start)
}

func (o otelSpan) failed() bool {
	const statusError = "2"
	return plain(o.Get("status").Get("code")) == statusError
}

func (o otelSpan) facts() (fs facts) {
	fs.text("Name", o.Get("name").Text())
	if took := o.took(); took > 0 {
		fs.text("Took", span(took))
	}
	if o.failed() {
		fs.text("Status", strings.TrimSuffix("Error: "+o.Get("status").Get("message").Text(), ": "))
	}
	fs.code("Trace", o.Get("traceId").Text())
	fs.code("Span", o.Get("spanId").Text())
	fs.code("Parent span", o.Get("parentSpanId").Text())
	fs.text("Instrumentation", strings.TrimSpace(o.Get("scope").Get("name").Text()+" "+o.Get("scope").Get("version").Text()))
	if dropped, _ := o.Get("droppedAttributesCount").Int(); dropped > 0 {
		fs.text("Dropped by the client", prose.Count(dropped, "attribute"))
	}
	return fs
}
