package evidence

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/flate"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/notary"
)

// A digester takes the size and the hash of what is written to it.
type digester struct {
	hash.Hash
	size int64
}

func newDigester() *digester { return &digester{Hash: sha256.New()} }

func (d *digester) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.Hash.Write(p)
}

func (d *digester) sealed() sealed { return sealed{d.size, hex.EncodeToString(d.Sum(nil))} }

// A packWriter writes the files of a pack, and lists each in the manifest. After an error it does nothing.
type packWriter struct {
	zip *zip.Writer
	at  time.Time
	manifest
	err error
}

func (p *packWriter) file(name string, write func(io.Writer) error) {
	if p.err != nil {
		return
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: p.at}
	header.SetMode(0o644)
	var w io.Writer
	if w, p.err = p.zip.CreateHeader(header); p.err == nil {
		d := newDigester()
		p.err = write(io.MultiWriter(w, d))
		p.Files[name] = d.sealed()
	}
}

func (p *packWriter) bytes(name string, data []byte) {
	p.file(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func (p *packWriter) lines(name string, from source) {
	p.file(name, func(w io.Writer) error {
		lines := newLineWriter(w)
		err := fill(lines, from)
		p.LongestLine = max(p.LongestLine, lines.longest)
		return err
	})
}

// writePack writes the manifest and the zip's directory last, so no tool opens a pack that broke off.
func writePack(w io.Writer, x *notary.Export, keyDocument []byte, by string, now time.Time) error {
	origin := x.Checkpoint.Origin
	p := &packWriter{zip: zip.NewWriter(w), at: now.UTC(), manifest: manifest{Type: packType, NodeID: origin.NodeID, Tenant: origin.Tenant,
		KeyID: x.KeyID(), ExportedAt: cer.FormatTime(now), ExportedBy: by, Scope: scopeOf(x.Selection), Files: map[string]sealed{}}}
	p.zip.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 3) })
	r := &report{Manifest: &p.manifest, Checkpoint: x.Checkpoint}

	p.bytes(checkpointFile, x.Checkpoint.Note)
	p.bytes(keysFile, keyDocument)
	p.lines(entriesFile, func(yield func(*notary.Exported) error) error {
		return x.Each(notary.Proved, func(e *notary.Exported) error {
			r.add(e)
			return yield(e)
		})
	})
	if p.Scope.bounded() {
		p.lines(neighboursFile, func(yield func(*notary.Exported) error) error {
			sides := p.Scope.sides(x.Checkpoint.N)
			if err := x.Range(sides[0][0], sides[0][1], notary.Bare, yield); err != nil {
				return err
			}
			return x.Range(sides[1][0], sides[1][1], notary.Bare, yield)
		})
	}
	// A zip takes one file at a time. Reading the entries again keeps the table out of memory and off the disk.
	p.file(tableFile, func(w io.Writer) error {
		return fill(newTableWriter(w), func(yield func(*notary.Exported) error) error { return x.Each(notary.Listed, yield) })
	})
	p.file(reportFile, func(w io.Writer) error { return reportPage.Execute(w, r) })
	if p.err != nil {
		return p.err
	}

	ties, err := x.Ties()
	if err != nil {
		return err
	}
	for _, t := range ties {
		p.Consistency = append(p.Consistency, tie{t.N, t.Hash, t.Proof})
	}
	text, err := json.Marshal(&p.manifest, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	text = append(text, '\n')
	p.bytes(manifestFile, text)
	if p.bytes(signatureFile, []byte(attest.Encode(x.Sign(text))+"\n")); p.err != nil {
		return p.err
	}
	return p.zip.Close()
}
