mod allocator;

fn main() -> std::process::ExitCode {
    commitbench::main()
}
