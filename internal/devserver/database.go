//go:build !slim

package devserver

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
	_ "modernc.org/sqlite" // for the schema's version, which Temporal does not record

	"github.com/reckon/reckon/internal/devserver/instance"
)

// retention is how long a closed run can be looked at, and its id stays taken.
const retention = 365 * 24 * time.Hour

var searchAttributes = map[string]enumspb.IndexedValueType{
	"ReckonState":   enumspb.INDEXED_VALUE_TYPE_KEYWORD,
	"ReckonOutcome": enumspb.INDEXED_VALUE_TYPE_KEYWORD,
	"ReckonTenant":  enumspb.INDEXED_VALUE_TYPE_KEYWORD,
	"ReckonSession": enumspb.INDEXED_VALUE_TYPE_KEYWORD,
	"ReckonHost":    enumspb.INDEXED_VALUE_TYPE_KEYWORD,
}

// openDatabase creates the database in dir if need be, and checks that this server can read it.
func openDatabase(dir string) (*config.SQL, error) {
	file, err := filepath.Abs(filepath.Join(dir, instance.DatabaseFile))
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if err := createDatabase(file); err != nil {
			return nil, fmt.Errorf("create %s: %w", file, err)
		}
	}
	if err := checkVersion(file); err != nil {
		return nil, fmt.Errorf("open %s: %w", file, err)
	}
	return sqlConfig(file, "wal", "full"), nil
}

// createDatabase builds the file under another name, so that a crash leaves no half of a schema.
func createDatabase(file string) error {
	draft := file + ".new"
	// SQLite would apply the log of a deleted database to the new one.
	for _, leftover := range []string{draft, file + "-wal", file + "-shm"} {
		if err := os.Remove(leftover); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	created, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer created.Close()

	database := sqlConfig(draft, "memory", "off")
	if err := schema.SetupSchema(database); err != nil {
		return err
	}
	namespace, err := schema.NewNamespaceConfig(clusterName, instance.Namespace, false, searchAttributes)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	if err := schema.CreateNamespaces(database, namespace); err != nil {
		return err
	}
	if err := recordVersion(draft); err != nil {
		return err
	}
	if err := created.Sync(); err != nil {
		return err
	}
	return os.Rename(draft, file)
}

func recordVersion(file string) error {
	db, err := sql.Open("sqlite", "file:"+uriPath(file)+"?_pragma=journal_mode(memory)")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE reckon_schema AS SELECT ? AS main, ? AS visibility`, schema.Version, schema.VisibilityVersion)
	return err
}

// checkVersion is where a release with a newer server migrates the files of an older one.
func checkVersion(file string) error {
	db, err := sql.Open("sqlite", "file:"+uriPath(file))
	if err != nil {
		return err
	}
	defer db.Close()
	var main, visibility string
	if err := db.QueryRow(`SELECT main, visibility FROM reckon_schema`).Scan(&main, &visibility); err != nil {
		return fmt.Errorf("read its schema version: %w", err)
	}
	if main != schema.Version || visibility != schema.VisibilityVersion {
		return fmt.Errorf("it has Temporal schema %s (visibility %s), and this build reads %s (%s); use the release of reckon that wrote it, or another data directory",
			main, visibility, schema.Version, schema.VisibilityVersion)
	}
	return nil
}

// sqlConfig has the server wait while an erasure rewrites the file.
func sqlConfig(file, journalMode, synchronous string) *config.SQL {
	return &config.SQL{
		PluginName:        sqliteplugin.PluginName,
		DatabaseName:      uriPath(file),
		ConnectAttributes: map[string]string{"mode": "rw", "journal_mode": journalMode, "synchronous": synchronous, "busy_timeout": "60000"},
	}
}

// uriPath escapes file for a file: URI, in which ?, # and % have a meaning.
func uriPath(file string) string { return (&url.URL{Path: file}).EscapedPath() }
