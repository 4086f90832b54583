use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::lists::List;
use super::{Collected, Outcome, Point};
use crate::database::Database;
use crate::executor::{Injection, MakeReader, MakeWriter, ReaderStage, TestHooks, WriterStage};
use crate::files::StepFiles;
use crate::flow::Unit;
use crate::item::{Context, Scope, Stored};
use crate::launch::Subject;
use crate::listener::Heard;
use crate::model::{decode, encode};
use crate::step::Step;
use crate::{App, Error, Event, Launch, Plugin, Result};

/// A throwaway repository, database and folder, in which steps and jobs run without real back-off.
///
/// Running the same step or job again resumes it. The methods panic on trouble of their own.
#[must_use]
pub struct Test {
    pub(super) app: App,
    database: Database,
    folder: TempDir,
}

impl Default for Test {
    fn default() -> Self {
        Self::new()
    }
}

impl Test {
    /// A test with nothing in it.
    pub fn new() -> Self {
        Self::of(App::new())
    }

    /// A test with this app's resources and listeners. Its repository and all its databases, the
    /// named ones too, are replaced by one that is thrown away.
    pub fn of(app: App) -> Self {
        let database = Database::in_memory();
        let mut app = app.repository(database.clone()).database(database.clone());
        app.setup.is_test = true;
        let services = Arc::make_mut(&mut app.setup.services);
        services.databases.clear();
        services.test_database = Some(database.clone());
        Self { app, database, folder: tempfile::tempdir().expect("a temporary folder") }
    }

    /// Provides a resource, such as a fake client.
    pub fn resource<R: Send + Sync + 'static>(self, resource: R) -> Self {
        Self { app: self.app.resource(resource), ..self }
    }

    /// Adds databases, stores and formats.
    pub fn plugin(self, plugin: Plugin) -> Self {
        Self { app: self.app.plugin(plugin), ..self }
    }

    /// Adds a listener.
    pub fn listener<R: Heard>(
        self,
        hear: impl Fn(&Event<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        Self { app: self.app.listener(hear), ..self }
    }

    /// Has the steps use this database, apart from the repository.
    pub fn on(self, database: Database) -> Self {
        Self { app: self.app.database(database.clone()), database, ..self }
    }

    /// Names a database. Any name that is not given stands for the throwaway one.
    pub fn named_database(self, name: &str, database: Database) -> Self {
        Self { app: self.app.named_database(name, database), ..self }
    }

    /// The steps' database.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// A path in the test's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the test's folder, and returns its path.
    #[track_caller]
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        let written = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(&path, content));
        expect(written.map_err(Error::from));
        path
    }

    /// Runs SQL statements on the steps' database.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        expect(self.database.connect().and_then(|connection| connection.execute_batch(sql)));
    }

    /// The rows of a query on the steps' database.
    #[track_caller]
    pub fn query<T: DeserializeOwned>(&self, sql: &str) -> Vec<T> {
        expect(self.database.connect().and_then(|connection| connection.query(sql, ())))
    }

    /// Has the step read these items in place of its reader.
    pub fn read_from<S: Step>(
        &mut self,
        items: impl IntoIterator<Item = impl Clone + Send + Sync + 'static>,
    ) {
        let items: Arc<[_]> = items.into_iter().collect();
        let make: MakeReader<_> =
            Box::new(move || Box::new(ReaderStage::new(List::new(items.clone()))));
        self.hooks::<S>().reader = Some(Arc::new(make));
    }

    /// Collects the step's items, of type `T`, in place of its writer.
    pub fn collect<S: Step, T: Clone + Send + 'static>(&mut self) -> Collected<T> {
        let collected = Collected::new();
        let shared = collected.clone();
        let make: MakeWriter<T> = Box::new(move || Box::new(WriterStage::new(shared.writer())));
        self.hooks::<S>().writer = Some(Arc::new(make));
        collected
    }

    /// Has the step return this without running.
    #[track_caller]
    pub fn stub<S: Step>(&mut self, result: S::Output) {
        self.hooks::<S>().stub = Some(expect(encode(&result)));
    }

    /// Has the step fail with this message without running, in the next run only.
    pub fn stub_failure<S: Step>(&mut self, message: &str) {
        self.hooks::<S>().failure = Some(Error::new(message));
    }

    /// Has the step fail at this point, in the next run only.
    pub fn fail<S: Step>(&mut self, at: Point) {
        self.hooks::<S>().injection = Some(Arc::new(Injection::new(at, false)));
    }

    /// Has the process seem to die at this point of the step, in the next run only: nothing more
    /// is committed or recorded.
    pub fn crash<S: Step>(&mut self, at: Point) {
        self.hooks::<S>().injection = Some(Arc::new(Injection::new(at, true)));
    }

    fn hooks<S: Step>(&mut self) -> &mut TestHooks {
        self.app.setup.hooks_by_step.entry(S::STEP.path).or_default()
    }

    /// Runs or resumes a step or a job, given as `name::with(…)` or as a [`Launch`].
    ///
    /// # Panics
    /// If the launch is refused, as for an instance that has completed.
    #[track_caller]
    pub fn run<T: Stored>(&mut self, launch: impl Into<Launch<T>>) -> Outcome<T> {
        expect(self.try_run(launch))
    }

    /// Like [`run`](Self::run), but returns a refusal.
    pub fn try_run<T: Stored>(&mut self, launch: impl Into<Launch<T>>) -> Result<Outcome<T>> {
        let launch = launch.into();
        if let Subject::Call(call) = &launch.request.subject
            && let Unit::Job(job) = call.unit
        {
            self.app.add_job(job);
        }
        let running = self.app.start(launch);
        let outcome = running.join().ok().map(|ended| ended.outcome);
        for hooks in self.app.setup.hooks_by_step.values_mut() {
            (hooks.injection, hooks.failure) = (None, None);
        }
        let id = running.id()?;
        let repository = self.app.open_repository()?;
        let execution = repository.execution(id)?;
        Ok(Outcome {
            status: execution.status,
            result: outcome.iter().flatten().map(decode).next().transpose()?,
            error: outcome.and_then(Result::err),
            counts: execution.counts(),
            skips: repository.skips(&execution).collect::<Result<_>>()?,
            execution,
        })
    }

    /// Calls `work` with a context outside any step, for driving a connector by hand. It has the
    /// test's resources and database, and no transaction.
    pub fn with_context<T>(&self, work: impl FnOnce(&Context<'_>) -> T) -> T {
        work(&self.scope().context(None))
    }

    pub(super) fn scope(&self) -> Scope {
        Scope {
            services: self.app.setup.services.clone(),
            files: Arc::new(StepFiles::detached(self.app.setup.services.plugins.storages.clone())),
            ..Scope::detached(self.database().clone())
        }
    }
}

#[track_caller]
pub(super) fn expect<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
