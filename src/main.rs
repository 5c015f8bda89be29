fn main() -> std::process::ExitCode {
    kizuna::cli::main()
}
