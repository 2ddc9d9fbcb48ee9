package evidence

import (
	"bytes"
	"errors"

	"certd/internal/intake"
	"certd/internal/refusal"
	"certd/internal/verify"
)

// VerifyUpload checks a request's body, of at most limit bytes once inflated. It gives one
// verdict: that on a pack or a JSON Lines export, or that on any other file. Each error is a refusal.
func VerifyUpload(data []byte, v verify.Verifier, limit int) (pack *PackVerdict, file *verify.Verdict, err error) {
	switch first, following, _ := bytes.Cut(bytes.TrimSpace(data), []byte("\n")); {
	case IsPack(data):
		pack, err = VerifyPack(bytes.NewReader(data), int64(len(data)), v, PackOptions{MaxBytes: int64(limit)})
	case IsLines(first, following):
		pack, err = VerifyLines(bytes.NewReader(data), v)
	default:
		file, err = v.File(data)
		return nil, file, intake.Unreadable(err)
	}
	if _, refused := errors.AsType[*refusal.Error](err); err != nil && !refused {
		err = refusal.BadRequest.New("the export is unreadable: %v", err)
	}
	return pack, nil, err
}
