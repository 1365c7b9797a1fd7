package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// Each folder's path starts with disks/ or snapshots/. Each one that is made or deleted gets a line in the log.
type store struct{ folder, cluster string }

func (s store) has(path string) bool {
	_, err := os.Stat(filepath.Join(s.folder, path))
	return err == nil
}

// Makes a copy of the folder `from`, or an empty one. CSI's calls may be repeated.
func (s store) create(path, from string) error {
	if s.has(path) {
		return nil
	}
	if err := s.log("create", path); err != nil {
		return err
	}
	if from == "" {
		return os.MkdirAll(filepath.Join(s.folder, path), 0o700)
	}
	return os.CopyFS(filepath.Join(s.folder, path), os.DirFS(filepath.Join(s.folder, from)))
}

func (s store) delete(path string) error {
	if !s.has(path) {
		return nil
	}
	if err := s.log("delete", path); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(s.folder, path))
}

func (s store) log(verb, path string) error {
	file, err := os.OpenFile(filepath.Join(s.folder, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, s.cluster, verb, path)
	return err
}
