package web

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"certd/internal/canon"
	"certd/internal/refusal"
)

// A client must send or take something every stallTime, and minRate bytes a second overall.
const (
	stallTime = 10 * time.Second
	minRate   = 32 << 10
)

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * (time.Second / minRate) }

// A pacedBody is a request's body as it comes off the wire, bounded in size and time.
type pacedBody struct {
	call     *Call
	left     int
	deadline time.Time
	err      error
}

var errTooLong = errors.New("the body is too long")

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	deadline := time.Now().Add(b.call.gate.limits.StallTime)
	if b.deadline.Before(deadline) {
		deadline = b.deadline
	}
	conn := http.NewResponseController(b.call.ResponseWriter)
	_ = conn.SetReadDeadline(deadline)
	n, err := b.call.Request.Body.Read(p)
	if errors.Is(err, io.EOF) {
		_ = conn.SetReadDeadline(time.Time{}) // or it would cancel the request while that is being served
	}
	if b.left, b.deadline, b.err = b.left-n, b.deadline.Add(timeFor(n)), err; b.left < 0 {
		b.err = errTooLong
	}
	return n, b.err
}

// framing is room for what wraps the content on the wire: multipart headers, or gzip's own.
const framing = 64 << 10

// open returns the decompressed body, and its size if that is known.
func (c *Call) open(limit, wrapping int) (body io.Reader, size int, err error) {
	body = &pacedBody{call: c, left: limit + limit/64 + framing, deadline: time.Now().Add(c.gate.limits.StallTime)}
	switch encoding := strings.ToLower(c.Request.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		if c.Request.ContentLength > int64(limit+wrapping) {
			return nil, 0, errTooLong
		}
		return body, int(c.Request.ContentLength), nil
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(body)
		return body, -1, err
	}
	c.Header().Set("Accept-Encoding", "gzip")
	return nil, 0, refusal.BadEncoding.New("the only Content-Encoding taken is gzip")
}

// firstRead is the most that is set aside for a body on the client's word alone.
const firstRead = 256 << 10

// growth is the most by which a body's buffer outruns what has arrived.
const growth = 8

// readAll takes memory from the budget as the bytes arrive.
func (c *Call) readAll(r io.Reader, size, limit int) ([]byte, error) {
	most, next := limit+1, 16<<10
	if size >= 0 {
		most, next = min(size, limit)+1, firstRead
	}
	var data []byte
	for {
		if len(data) == cap(data) {
			if len(data) == most {
				most = limit + 1 // UTF-16 can grow as it is decoded
			}
			// Counting back from the largest size leaves little garbage behind on the way there.
			room := most
			for room > max(next, growth*cap(data)+growth) {
				room /= growth
			}
			if err := c.gate.budget.reserve(c, int64(room-cap(data))); err != nil {
				return nil, err
			}
			data = append(make([]byte, 0, room), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case len(data) > limit:
			return nil, errTooLong
		case err == io.EOF: // a wrapped EOF is a body cut short
			return data, nil
		case err != nil:
			return nil, err
		}
	}
}

func (c *Call) bodyError(err error, limit int) error {
	if err == nil {
		return nil
	}
	c.Header().Set("Connection", "close") // rather than read the rest
	_, refused := errors.AsType[*refusal.Error](err)
	switch {
	case refused:
		return err
	case errors.Is(err, errTooLong):
		return refusal.TooLarge.New("the body may be at most %d bytes, after decompression", limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal.Stalled.New("the body stopped arriving")
	}
	return refusal.BadRequest.New("the body is cut short or damaged: %v", err)
}

// Bytes returns the decompressed body, of at most limit bytes.
func (c *Call) Bytes(limit int) ([]byte, error) {
	return c.readThrough(limit, func(r io.Reader) io.Reader { return r })
}

func (c *Call) readThrough(limit int, decode func(io.Reader) io.Reader) ([]byte, error) {
	body, size, err := c.open(limit, 0)
	var data []byte
	if err == nil {
		data, err = c.readAll(decode(body), size, limit)
	}
	return data, c.bodyError(err, limit)
}

// Text returns the body as UTF-8, whatever its Content-Type says.
func (c *Call) Text(limit int) ([]byte, error) {
	data, err := c.Bytes(limit)
	if err == nil {
		data, err = canon.Decode(data)
		err = c.bodyError(err, limit)
	}
	return data, err
}

// File is Text for a body that may be very large, which it decodes as it arrives and so holds only once.
func (c *Call) File(limit int) ([]byte, error) { return c.readThrough(limit, canon.Decoder) }

// Upload returns a file that is the body or, in a multipart form, the one of the named fields that is not empty.
func (c *Call) Upload(limit int, fields ...string) ([]byte, error) {
	data, err := c.upload(limit, fields)
	return data, c.bodyError(err, limit)
}

var errManyFiles = refusal.BadRequest.New("the form holds more than one file; send one at a time")

func (c *Call) upload(limit int, fields []string) ([]byte, error) {
	kind, params, _ := mime.ParseMediaType(c.Request.Header.Get("Content-Type"))
	isForm, wrapping := kind == "multipart/form-data", 0
	if isForm {
		wrapping = framing
	}
	body, size, err := c.open(limit, wrapping)
	if err != nil {
		return nil, err
	}
	if !isForm {
		return c.readAll(canon.Decoder(body), size, limit)
	}

	var file []byte
	form := multipart.NewReader(io.LimitReader(body, int64(limit+framing)), params["boundary"])
	for parts := 0; ; parts++ {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a form cut short
			return file, nil
		} else if err != nil {
			return nil, err
		}
		if !slices.Contains(fields, part.FormName()) {
			return nil, refusal.UnknownMember.New("the form has a field %q; send the file in the field %q", part.FormName(), fields[0])
		}
		if parts == len(fields) { // even an empty part takes from the budget
			return nil, errManyFiles
		}
		data, err := c.readAll(canon.Decoder(part), size, limit)
		switch {
		case err != nil:
			return nil, err
		case len(data) > 0 && len(file) > 0:
			return nil, errManyFiles
		case len(data) > 0:
			file = data
		}
	}
}
