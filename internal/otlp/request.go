package otlp

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A signal is traces or logs, whose requests have one shape under two sets of names.
type signal struct {
	noun, counter            string
	request, resource, scope []field
	item                     []field
}

var (
	traces = &signal{noun: "span", counter: "rejectedSpans",
		request:  []field{{1, "resourceSpans", true}},
		resource: []field{{1, "resource", false}, {2, "scopeSpans", true}},
		scope:    []field{{1, "scope", false}, {2, "spans", true}},
		item: []field{{1, "traceId", false}, {2, "spanId", false}, {3, "traceState", false}, {4, "parentSpanId", false}, {5, "name", false},
			{6, "kind", false}, {7, "startTimeUnixNano", false}, {8, "endTimeUnixNano", false}, {9, "attributes", true},
			{10, "droppedAttributesCount", false}, {11, "events", true}, {12, "droppedEventsCount", false}, {13, "links", true},
			{14, "droppedLinksCount", false}, {15, "status", false}},
	}
	logs = &signal{noun: "log record", counter: "rejectedLogRecords",
		request:  []field{{1, "resourceLogs", true}},
		resource: []field{{1, "resource", false}, {2, "scopeLogs", true}},
		scope:    []field{{1, "scope", false}, {2, "logRecords", true}},
		item: []field{{1, "timeUnixNano", false}, {2, "severityNumber", false}, {3, "severityText", false}, {5, "body", false},
			{6, "attributes", true}, {7, "droppedAttributesCount", false}, {9, "traceId", false}, {10, "spanId", false},
			{11, "observedTimeUnixNano", false}, {12, "eventName", false}},
	}

	resourceFields = []field{{1, "attributes", true}}
	scopeFields    = []field{{1, "name", false}, {2, "version", false}, {3, "attributes", true}, {4, "droppedAttributesCount", false}}
	statusFields   = []field{{2, "message", false}, {3, "code", false}}
	eventFields    = []field{{1, "timeUnixNano", false}, {2, "name", false}, {3, "attributes", true}, {4, "droppedAttributesCount", false}}
	linkFields     = []field{{1, "traceId", false}, {2, "spanId", false}, {3, "traceState", false}, {4, "attributes", true},
		{5, "droppedAttributesCount", false}}
)

// An item is a span or a log record, still encoded so that a fault in it costs no other.
type item struct {
	data     []byte
	resource *resource
	scope    *value
}

// A resource is what is kept of the process that sent an item.
type resource struct {
	service value
	kept    value
}

// split returns the items of a request.
func (r *reader) split(s *signal) []item {
	var items []item
	each(r.cursor, s.request, func(string) {
		from := new(resource)
		each(r.cursor, s.resource, func(name string) {
			if name == "resource" {
				*from = r.resource()
				return
			}
			scope := new(value)
			each(r.cursor, s.scope, func(name string) {
				switch {
				case name == "scope":
					*scope = r.nested(scopeFields)
				case len(items) == maxItems:
					r.fail(errTooMany)
				default:
					items = append(items, item{r.raw(), from, scope})
				}
			})
		})
	})
	return items
}

// resource keeps what names the service. The rest describes a machine, and can hold a command line with its secrets.
func (r *reader) resource() resource {
	_, attributes := r.fields(resourceFields)
	service, _ := attributes.take("service.name")
	attributes = slices.DeleteFunc(attributes, func(m member) bool {
		return !strings.HasPrefix(m.key, "service.") && !strings.HasPrefix(m.key, "deployment.")
	})
	if len(attributes) == 0 {
		return resource{service: service}
	}
	return resource{service, r.object(attributes)}
}

// fields reads a message into members under OTLP's JSON names. Defaults are
// left out, since protobuf cannot tell them from what was not sent.
func (r *reader) fields(known []field) (fields, attributes members) {
	var events, links array
	each(r.cursor, known, func(name string) {
		var v value
		switch name {
		case "attributes":
			attributes = r.keyValue(attributes)
		case "events":
			r.add(&events, r.nested(eventFields))
		case "links":
			r.add(&links, r.nested(linkFields))
		case "status":
			v = r.nested(statusFields)
		case "body":
			if body := r.anyValue(); string(body.json) != "null" {
				fields = append(fields, member{name, body})
			}
		case "traceId":
			name, v = r.hexID(name, 16)
		case "spanId", "parentSpanId":
			name, v = r.hexID(name, 8)
		case "startTimeUnixNano", "endTimeUnixNano", "timeUnixNano", "observedTimeUnixNano":
			if nanos := r.nanos(); nanos != 0 {
				v.text = strconv.FormatUint(nanos, 10)
			}
		case "name", "version", "message", "traceState", "severityText", "eventName":
			v = textValue(r.text())
		default:
			if n := r.integer(); n != 0 {
				v = integerValue(n)
			}
		}
		if v.json != nil || v.text != "" {
			fields = append(fields, member{name, v})
		}
	})
	if events.length > 0 {
		fields = append(fields, member{"events", events.close()})
	}
	if links.length > 0 {
		fields = append(fields, member{"links", links.close()})
	}
	return fields, r.distinct(attributes)
}

// nested reads a message that is kept whole.
func (r *reader) nested(known []field) value {
	fields, attributes := r.fields(known)
	if len(attributes) > 0 {
		fields = append(fields, member{"attributes", r.object(attributes)})
	}
	return r.object(fields)
}

// hexID reads an id, and returns the name to keep it under. One of all zeros stands for none.
func (r *reader) hexID(name string, size int) (string, value) {
	id := r.id()
	switch {
	case !slices.ContainsFunc(id, func(b byte) bool { return b != 0 }):
		return name, value{}
	case len(id) != size && r.optionalIDs:
		name += "Invalid"
	case len(id) != size:
		r.fail(fmt.Errorf("%s must be %d bytes long, but is %d", name, size, len(id)))
	}
	return name, value{text: hex.EncodeToString(id)}
}

// members have distinct keys.
type members []member

func (m members) index(key string) int {
	for i := range m {
		if m[i].key == key {
			return i
		}
	}
	return -1
}

func (m members) has(key string) bool { return m.index(key) >= 0 }

// get returns a member, or an empty string.
func (m members) get(key string) value {
	if i := m.index(key); i >= 0 {
		return m[i].value
	}
	return value{}
}

// take removes a member and returns it.
func (m *members) take(key string) (value, bool) {
	i := m.index(key)
	if i < 0 {
		return value{}, false
	}
	v := (*m)[i].value
	*m = slices.Delete(*m, i, i+1)
	return v, true
}

// orElse adds a member unless it is there.
func (m *members) orElse(key string, v value) {
	if !m.has(key) {
		*m = append(*m, member{key, v})
	}
}
