package evidence

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"certd/internal/refusal"
)

// smallFile bounds the zip's directory, and each file that is read into memory whole.
const smallFile = 1 << 20

// An archive is the files of a zip, named from the folder that holds the manifest.
type archive struct {
	files map[string]*zip.File
	// repeated names the files that are there more than once, of which tools would pick different ones.
	repeated []string
}

// A meteredReader fails once too much has been read, until it is lifted.
type meteredReader struct {
	io.ReaderAt
	left   int
	lifted bool
}

func (m *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	if !m.lifted {
		if m.left -= len(p); m.left < 0 {
			return 0, errors.New("it lists far more files than a pack has")
		}
	}
	return m.ReaderAt.ReadAt(p, offset)
}

// openArchive reads a zip whose files take at most limit bytes once inflated, or any number if that is 0.
func openArchive(r io.ReaderAt, size, limit int64) (archive, error) {
	metered := &meteredReader{ReaderAt: r, left: smallFile}
	z, err := zip.NewReader(metered, size)
	if err != nil {
		return archive{}, fmt.Errorf("it is not a whole zip, so its download may have broken off: %w", err)
	}
	metered.lifted = true
	z.RegisterDecompressor(zip.Deflate, flate.NewReader)

	// Other tools put the files into a folder, and add entries of their own.
	files := slices.DeleteFunc(z.File, func(f *zip.File) bool {
		f.Name = strings.ReplaceAll(f.Name, `\`, "/")
		base := path.Base(f.Name)
		return strings.HasSuffix(f.Name, "/") || base == ".DS_Store" || (strings.HasPrefix(f.Name, "__MACOSX/") && strings.HasPrefix(base, "._"))
	})
	i := slices.IndexFunc(files, func(f *zip.File) bool { return path.Base(f.Name) == manifestFile })
	if i < 0 {
		return archive{}, fmt.Errorf("it is a zip without a %s, so it is no evidence pack", manifestFile)
	}
	folder := strings.TrimSuffix(files[i].Name, manifestFile)
	a, left := archive{files: map[string]*zip.File{}}, uint64(limit)
	for _, f := range files {
		// The zip reader fails a file that outgrows the size that it declares.
		if limit > 0 && f.UncompressedSize64 > left {
			return archive{}, refusal.TooLarge.New("a pack may be at most %d bytes once inflated; check a larger one with `certd verify`", limit)
		}
		left -= f.UncompressedSize64
		name, inside := strings.CutPrefix(f.Name, folder)
		if !inside {
			name = "../" + name
		}
		if a.files[name] != nil {
			a.repeated = append(a.repeated, name)
		} else {
			a.files[name] = f
		}
	}
	return a, nil
}

// read gives use up to limit bytes of a file, and returns the digest of as many. A file that is not there is empty.
func (a archive) read(name string, limit int64, use func(io.Reader) error) (sealed, error) {
	content, d := io.NopCloser(strings.NewReader("")), newDigester()
	var err error
	if f := a.files[name]; f != nil {
		content, err = f.Open()
	}
	if err == nil {
		defer content.Close()
		err = use(io.TeeReader(io.LimitReader(content, limit), d))
	}
	if err != nil {
		return sealed{}, fmt.Errorf("read %.200s: %w", name, err)
	}
	return d.sealed(), nil
}

// small returns a file, cut short if it is larger than any such file can be.
func (a archive) small(name string) (data []byte, err error) {
	_, err = a.read(name, smallFile, func(r io.Reader) error {
		data, err = io.ReadAll(r)
		return err
	})
	return data, err
}
