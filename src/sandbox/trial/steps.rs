//! The order of things in one trial.

use std::time::Duration;

use super::protocol::{Order, Role};
use super::report::{Isolation, Report, Trial};
use super::session::{Gone, Session, Side};

/// Fills in what `report` says besides the phases.
pub fn run(
    session: &mut Session,
    trial: &Trial,
    port_timeout: Duration,
    report: &mut Report,
) -> Result<(), Gone> {
    let address = trial.serve.iter().flat_map(|serve| {
        [("POC_PORT", serve.port.to_string()), ("POC_URL", format!("http://127.0.0.1:{}", serve.port))]
    });
    let variables = |own: Option<(&'static str, &String)>| {
        let own = own.map(|(name, value)| (name, value.clone()));
        address.clone().chain(own).map(|(name, value)| (name.to_owned(), value)).collect()
    };
    let secret = Some(("POC_SECRET", &trial.secret));

    let mut is_set_up = true;
    if let Some(setup) = &trial.setup {
        session.start(Side::Target, Role::Setup, setup, variables(secret), None);
        session.await_end(Role::Setup, None)?;
        is_set_up = session.has_succeeded(Role::Setup);
    }
    if let Some(serve) = trial.serve.as_ref().filter(|_| is_set_up) {
        session.start(Side::Target, Role::Serve, &serve.command, variables(secret), trial.memory);
        let order = Order::AwaitPort { port: serve.port, within: port_timeout };
        report.port_opened = session.ask(Side::Target, &order)?.is_ok();
        if report.port_opened
            && let Err(cause) = session.ask(Side::Step, &Order::Listen(serve.port))?
        {
            let cause = format!("the step's sandbox cannot listen on port {}: {cause}", serve.port);
            report.isolation = Isolation::Unavailable(cause);
        }
    }
    let is_ready = is_set_up && (trial.serve.is_none() || report.port_opened);
    if !is_ready && !trial.is_blank {
        return Ok(());
    }

    let side = if report.isolation == Isolation::Isolated { Side::Step } else { Side::Target };
    let memory = trial.memory.filter(|_| trial.serve.is_none());
    session.start(side, Role::Step, &trial.step, variables(Some(("POC_TOKEN", &trial.token))), memory);
    let passed_earlier = session.passed_memory;
    if !session.await_end(Role::Step, trial.step_time)? {
        report.outlasted = session.passed_memory == passed_earlier;
        session.kill(Role::Step)?;
    } else if report.port_opened {
        let has_step_failed = !session.has_succeeded(Role::Step);
        let _ = session.ask(side, &Order::Flush)?;
        let _ = session.ask(Side::Target, &Order::Settle { has_step_failed })?;
    }

    if let Some(observe) = &trial.observe {
        session.start(Side::Target, Role::Observe, observe, variables(None), None);
        while !session.await_end(Role::Observe, None)? {}
    }
    Ok(())
}
