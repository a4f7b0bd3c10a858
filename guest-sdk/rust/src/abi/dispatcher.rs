//! Routes the host's calls to the one function that an instance serves.

use super::failure::Failure;
use super::{Config, Export, Part, Parts};
use crate::side_input::Store;
use crate::{Error, Result, host};

/// A function that has been set up.
pub trait Instance {
    /// Runs a data operation, or gives none if this kind of function has no such operation.
    fn run(&mut self, operation: &str, request: Parts<'_>) -> Option<Result<Vec<Part>>>;

    fn teardown(&mut self) -> Result<()>;
}

#[derive(Default)]
pub struct Dispatcher {
    running: Option<Running>,
}

struct Running {
    instance: Box<dyn Instance>,
    side_inputs: Store,
}

impl Dispatcher {
    /// The ABI's `call`.
    pub fn call(&mut self, functions: &[Export], operation: &str, request: &[Part]) -> Vec<Part> {
        self.try_call(functions, operation, request)
            .unwrap_or_else(|error| vec![Part::json("failure", &Failure::of_error(&error))])
    }

    pub(crate) fn try_call(&mut self, functions: &[Export], operation: &str, request: &[Part]) -> Result<Vec<Part>> {
        host::scope_call(|| self.route(functions, operation, Parts(request)))
    }

    fn route(&mut self, functions: &[Export], operation: &str, request: Parts<'_>) -> Result<Vec<Part>> {
        let configured = || -> Result<(Export, Config)> {
            let config: Config = request.require("config")?.parse()?;
            Ok((Export::find(functions, &config.function)?, config))
        };
        let not_set_up = || Error::new(format!("`{operation}` came before `setup`"));
        match operation {
            "bind" => {
                let (function, config) = configured()?;
                Ok(vec![(function.signature)().bind(&config)?])
            }
            "setup" => {
                let (function, config) = configured()?;
                let side_inputs = Store::new(&(function.signature)().side_inputs);
                self.running = Some(Running { instance: (function.start)(&config)?, side_inputs });
                Ok(Vec::new())
            }
            "teardown" => {
                self.running.take().ok_or_else(not_set_up)?.instance.teardown()?;
                Ok(Vec::new())
            }
            _ => self.running.as_mut().ok_or_else(not_set_up)?.run(operation, request),
        }
    }
}

impl Running {
    fn run(&mut self, operation: &str, request: Parts<'_>) -> Result<Vec<Part>> {
        let reply = match operation {
            "load" => return self.side_inputs.load(request).map(|()| Vec::new()),
            "unload" => return self.side_inputs.unload(request).map(|()| Vec::new()),
            // Tokens have no window, and so no side inputs.
            "finalize" => self.instance.run(operation, request),
            _ => self.side_inputs.lend(request, || self.instance.run(operation, request))?,
        };
        reply.unwrap_or_else(|| Err(Error::new(format!("the function has no operation `{operation}`"))))
    }
}
