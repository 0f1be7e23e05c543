package latchd

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// cacheFile is the file in which a subscriber keeps its last value.
type cacheFile struct {
	engine     *engine
	path, name string
	// What the file has, or nil.
	kept *pb.Revision
}

// A file that is missing, damaged or another config's has no value.
func openCacheFile(path, name string, e *engine) (*cacheFile, error) {
	folder, err := os.Stat(filepath.Dir(path))
	file, missing := os.Stat(path)
	if err != nil || !folder.IsDir() || missing == nil && !file.Mode().IsRegular() {
		const why = "it must be a regular file, in a folder that exists"
		return nil, badArgument("cannot keep a value in %s: %s", path, why)
	}
	encoded, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, badArgument("cannot keep a value in %s: %v", path, err)
	}
	f, cached := &cacheFile{engine: e, path: path, name: name}, &pb.CachedConfig{}
	if proto.Unmarshal(encoded, cached) == nil && cached.Name == name {
		f.kept = cached.Revision
	}
	return f, nil
}

// keep only logs a failure, since the subscriber still needs its updates.
func (f *cacheFile) keep(revision *pb.Revision) {
	if proto.Equal(f.kept, revision) {
		return
	}
	if err := f.replace(&pb.CachedConfig{Name: f.name, Revision: revision}); err != nil {
		f.engine.log.add(slog.LevelWarn, "cannot keep a config's value", "file", f.path, "error", err)
		return
	}
	f.kept = revision
}

// Only its owner may read the file, since the value may be a secret.
func (f *cacheFile) replace(cached *pb.CachedConfig) error {
	encoded, err := proto.Marshal(cached)
	if err != nil {
		return err
	}
	fresh, err := os.CreateTemp(filepath.Dir(f.path), ".latchd-")
	if err != nil {
		return err
	}
	defer os.Remove(fresh.Name())
	_, err = fresh.Write(encoded)
	if err := cmp.Or(err, fresh.Sync(), fresh.Close()); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), f.path)
}
